#include "cloud/team.h"

#include "base/matrix.h"
#include "base/progress.h"
#include "base/workspace.h"
#include "cloud/tile.h"

mf_team mf_team_with_room(int threads, size_t doubles_each) {
  return (mf_team){threads, false, MF_NEW(double, (size_t)threads *doubles_each), doubles_each};
}

mf_team mf_new_team(int threads, size_t cols) { return mf_team_with_room(threads, 2 * (cols + 1) * MF_TILE); }

typedef struct {
  mf_task *task;
  void *context;
  size_t first;
} slab;

static void run_in_slab(void *context, size_t index, int thread) {
  const slab *work = context;
  work->task(work->context, work->first + index, thread);
}

void mf_team_run(const mf_team *team, size_t count, double operations, mf_task *task, void *context) {
  if (team->in_worker) {
    mf_parallel(1, count, task, context);
    return;
  }
  const double operations_between_polls = 5e8;
  const int threads = mf_threads_for(team->threads, (double)count * operations);
  const size_t size = (size_t)threads * (1 + (size_t)(operations_between_polls / (operations + 1)));
  for (slab work = {task, context, 0}; work.first < count; work.first += size) {
    mf_poll_interrupt();
    mf_parallel(threads, mf_min_size(size, count - work.first), run_in_slab, &work);
  }
}
