/* The threads that work on one cloud, with scratch for each. */
#ifndef MF_CLOUD_TEAM_H
#define MF_CLOUD_TEAM_H

#include "base/threads.h"

#include <stdbool.h>

typedef struct {
  int threads;
  bool in_worker; /* then it starts no threads and does not poll */
  double *scratch;
  size_t scratch_size;
} mf_team;

mf_team mf_team_with_room(int threads, size_t doubles_each);

/* Each thread's scratch holds two tiles of `cols` + 1 columns. */
mf_team mf_new_team(int threads, size_t cols);

static inline double *mf_scratch(const mf_team *team, int thread) {
  return team->scratch + (size_t)thread * team->scratch_size;
}

/* Runs `count` tasks of about `operations` each, polling for interrupts several times a second. */
void mf_team_run(const mf_team *team, size_t count, double operations, mf_task *task, void *context);

#endif
