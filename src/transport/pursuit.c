#include "transport/pursuit.h"

#include "base/workspace.h"
#include "search/ascent.h"
#include "transport/directions.h"
#include "transport/stages.h"
#include "transport/step.h"

#include <math.h>
#include <string.h>

static void prepare_round(mf_pursuit *pursuit) {
  mf_result *result = &pursuit->result;
  mf_propose(pursuit);
  const size_t steps = pursuit->rules->stopping == MF_STOP_AT_REST ? 1 : pursuit->proposals.count;
  mf_reserve_steps(&result->map, steps, mf_most_knots(pursuit->rules, pursuit->particles.rows));
  if (pursuit->trace_room == result->map.step_room) return;
  double *trace = MF_NEW(double, pursuit->trace_room = result->map.step_room);
  if (result->steps > 0) memcpy(trace, result->trace, result->steps * sizeof(double));
  result->trace = trace;
}

static void round_task(void *running, size_t index, int thread) {
  (void)thread;
  mf_take_round(((mf_pursuit **)running)[index]);
}

/* Proposing needs LAPACK and R's generator, so it is done on the main thread; the rest of a round can be a worker's. */
static void run_rounds(mf_pursuit *pursuits, size_t count, mf_progress *progress, double share) {
  mf_pursuit **running = MF_NEW(mf_pursuit *, count);
  const int threads = mf_threads_for(pursuits->team.threads, INFINITY);
  for (;;) {
    size_t active = 0;
    for (size_t k = 0; k < count; k++) {
      if (pursuits[k].result.outcome == MF_RUNNING) prepare_round(running[active++] = pursuits + k);
    }
    if (active == 0) return;
    const bool side_by_side = threads > 1 && active >= (size_t)threads;
    for (size_t k = 0; k < active; k++) running[k]->team.in_worker = side_by_side;
    mf_parallel(side_by_side ? threads : 1, active, round_task, (void *)running);
    for (size_t k = 0; k < active; k++) running[k]->team.in_worker = false;
    mf_advance(progress, share);
  }
}

void mf_pursue(mf_pursuit *pursuits, size_t count, mf_progress *progress, double share) {
  for (size_t k = 0; k < count; k++) mf_open_pursuit(pursuits + k);
  run_rounds(pursuits, count, progress, share);
  for (size_t k = 0; k < count; k++) mf_match_moments_again(pursuits + k);
  run_rounds(pursuits, count, progress, share);
  for (size_t k = 0; k < count; k++) mf_close_pursuit(pursuits + k);
}

void mf_init_pursuit(mf_pursuit *pursuit, size_t particles, size_t targets, size_t cols, const bool weighted[MF_SIDES],
                     const mf_rules *rules, int threads) {
  const size_t proposals = mf_most_proposals(cols);
  *pursuit = (mf_pursuit){.particles = mf_new_cloud(particles, cols, weighted[MF_SOURCE]),
                          .target = mf_new_cloud(targets, cols, weighted[MF_TARGET]),
                          .origin = mf_new_cloud(particles, cols, false),
                          .rules = rules,
                          .team = mf_new_team(threads, cols),
                          .moments = {mf_new_moments(cols), mf_new_moments(cols)},
                          .proposals = {MF_NEW(double, proposals *cols), MF_NEW(mf_weighted, proposals),
                                        MF_NEW(mf_weighted, proposals), 0, 0, 0},
                          .segments = MF_NEW(mf_segment, mf_most_knots(rules, particles) + 1)};
  pursuit->slicer = mf_new_slicer(&pursuit->particles, &pursuit->target, &pursuit->team);
  pursuit->slicer.shape = &pursuit->shape;
  pursuit->ascent_room = MF_NEW(double, mf_ascent_room(&pursuit->slicer, MF_MOST_SEARCHES, mf_most_window_tiles(cols)));
  if (rules->map != MF_KDE_MAP) return;
  pursuit->kde = mf_new_kde(rules->kde, rules->fourier, mf_max_size(particles, targets));
  pursuit->cdfs = MF_NEW(double, 2 * rules->kde.bins);
}
