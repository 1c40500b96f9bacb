#include "base/threads.h"

#include "base/progress.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef _OPENMP
#include <omp.h>
#endif

/* The one process that may start threads, or 0 for none. */
static long loading_process;

/* GNU OpenMP hangs in the forked child of a process that has used it, whichever of them loads this package. Linux marks
 * such a child by PF_FORKNOEXEC in the ninth field of its stat file (see proc(5), and the flags of ps(1)). */
static bool is_forked_child(void) {
  enum { FORKED_WITHOUT_EXEC = 0x40, FLAGS_FIELD = 9 };
  FILE *file = fopen("/proc/self/stat", "r");
  if (!file) return false;
  char line[256];
  /* The second field is the program's name in brackets, which may hold spaces. */
  const char *field = fgets(line, sizeof line, file) ? strrchr(line, ')') : NULL;
  (void)fclose(file);
  for (int number = 2; field && number < FLAGS_FIELD; number++) field = strchr(field + 1, ' ');
  return field && (strtoul(field, NULL, 10) & FORKED_WITHOUT_EXEC) != 0;
}

void mf_threads_init(void) { loading_process = is_forked_child() ? 0 : (long)getpid(); }

#ifdef _OPENMP

/* Waking a team costs microseconds: about this much vector arithmetic. */
static const double operations_per_thread = 5e4;

int mf_threads_for(int requested, double operations) {
  const double worthwhile = operations / operations_per_thread;
  if (requested < 2 || worthwhile < 2 || (long)getpid() != loading_process) return 1;
  const int allowed = (int)fmin(requested, fmin(omp_get_max_threads(), omp_get_thread_limit()));
  return worthwhile < allowed ? (int)worthwhile : allowed;
}

#else

int mf_threads_for(int requested, double operations) {
  (void)requested, (void)operations;
  return 1;
}

#endif

#ifdef _OPENMP

/* On a busy machine a region waits a whole time slice for a thread that is not running, and a fit of thousands of
 * short regions would be several times slower than on one thread. So after two such waits close together, or one
 * just after a rest, the team rests for a while. A quiet machine has single waits too. */
static double resting_until, wary_until;

static bool run_as_team(int threads, size_t count, mf_task *task, void *context) {
  const double start = mf_seconds(), least_stall = 1e-3, rest_per_stall = 20, longest_rest = 1;
  if (start < resting_until && resting_until - start <= longest_rest) return false;
  double longest = 0;
#pragma omp parallel num_threads(threads) reduction(max : longest)
  {
    const double begun = mf_seconds();
    /* Static shares keep a block in the cache of the core that last worked on it. */
#pragma omp for schedule(static) nowait
    for (size_t index = 0; index < count; index++) task(context, index, omp_get_thread_num());
    longest = mf_seconds() - begun;
  }
  const double end = mf_seconds(), stall = end - start - longest;
  if (stall < least_stall || stall < longest) return true;
  const double rest = fmin(rest_per_stall * stall, longest_rest);
  resting_until = end < wary_until ? end + rest : end;
  wary_until = resting_until + rest / 2;
  return true;
}

#endif

void mf_parallel(int threads, size_t count, mf_task *task, void *context) {
#ifdef _OPENMP
  if (threads > 1 && count > 1 && run_as_team(threads, count, task, context)) return;
#endif
  (void)threads;
  for (size_t index = 0; index < count; index++) task(context, index, 0);
}
