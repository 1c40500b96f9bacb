#include "transport/step.h"

#include "search/ascent.h"
#include "search/evidence.h"
#include "transport/directions.h"
#include "transport/knots.h"

#include <math.h>

size_t mf_most_knots(const mf_rules *rules, size_t particles) {
  return rules->map == MF_SPLINE_MAP ? MF_MOST_SPLINE_KNOTS
         : rules->map == MF_KDE_MAP  ? 2 * rules->kde.bins
                                     : particles;
}

double mf_movement(const mf_pursuit *pursuit, size_t tiles) {
  return mf_cloud_movement(&pursuit->origin, &pursuit->particles, pursuit->exit, pursuit->exits, tiles, &pursuit->team);
}

static const double *proposal(const mf_pursuit *pursuit, size_t index) {
  return pursuit->proposals.directions + index * pursuit->shape.cols;
}

size_t mf_count_proposals(mf_pursuit *pursuit, size_t first, bool subsample) {
  const double *batch[MF_SLICE_BATCH];
  const size_t count = mf_min_size(MF_SLICE_BATCH, pursuit->proposals.count - first);
  for (size_t k = 0; k < count; k++) batch[k] = proposal(pursuit, first + k);
  mf_count_slices(&pursuit->slicer, batch, count, subsample);
  return count;
}

static mf_shares exact_slice(mf_pursuit *pursuit, const double *direction, mf_shares counted) {
  if (!counted.coarse && !pursuit->parted) return counted;
  mf_sort_both(&pursuit->slicer, direction);
  return mf_sorted_slice(&pursuit->slicer);
}

static void kde_knots(mf_knots *knots, mf_pursuit *pursuit, const double *direction) {
  const mf_slicer *slicer = &pursuit->slicer;
  const size_t bins = pursuit->rules->kde.bins;
  mf_sample sides[MF_SIDES];
  mf_project_both(slicer, direction);
  for (int side = 0; side < MF_SIDES; side++) {
    sides[side] = (mf_sample){slicer->projections[side], slicer->clouds[side]->weights, slicer->clouds[side]->rows, 1};
  }
  const mf_kde_result smoothed = mf_smooth_cdfs(&pursuit->kde, sides[0], sides[1], pursuit->cdfs, pursuit->cdfs + bins);
  if (!smoothed.finite) return;
  pursuit->result.stand_ins += smoothed.scott_stood_in;
  mf_grid_knots(knots, smoothed.grid.low, mf_grid_spacing(smoothed.grid), pursuit->cdfs, pursuit->cdfs + bins, bins);
}

/* Noise alone gains 1 a knot on average, and fills the tree at any penalty much below 3. */
static mf_penalties penalties_of(size_t cols, double threshold) {
  return cols == 1 ? mf_line_penalties() : (mf_penalties){fmax(threshold - 0.5, 0.25), 3, 3};
}

/* Fits the one-dimensional map along `direction` and moves the particles by it. `slice` and `threshold` serve the spline map. */
static void take_step(mf_pursuit *pursuit, const double *direction, const mf_shares *slice, double threshold) {
  mf_map *map = &pursuit->result.map;
  mf_knots knots = mf_next_knots(map);
  const mf_slicer *slicer = &pursuit->slicer;
  switch (pursuit->rules->map) {
  case MF_SPLINE_MAP:
    mf_spline_knots(&knots, slice, penalties_of(map->cols, threshold));
    break;
  case MF_SORTED_MAP:
    mf_sort_both(slicer, direction);
    mf_sorted_knots(&knots, slicer->sorted[0], pursuit->particles.rows, slicer->sorted[1], pursuit->target.rows);
    break;
  case MF_KDE_MAP:
    kde_knots(&knots, pursuit, direction);
  }
  if (knots.count == 0) return;
  const mf_curve curve = mf_curve_through(knots, map->smooth, false, pursuit->segments);
  mf_move_cloud(&pursuit->particles, &(mf_move){1, direction, &curve, {NULL, NULL}}, 1, &pursuit->team);
  mf_add_step(map, direction, knots);
  /* Where the trace decides nothing, a few hundred particles serve. */
  pursuit->result.trace[pursuit->result.steps++] =
      mf_movement(pursuit, pursuit->rules->stopping == MF_STOP_AT_REST ? SIZE_MAX : 4);
}

/* Two kinds of slice pass whatever the test says: one whose bins are too crowded to judge, and one with strays, which
 * are too few to test but would spoil every later mean and variance. */
static double score_of(const mf_pursuit *pursuit, const mf_shares *slice, double threshold) {
  const double z = mf_evidence_in(slice).z;
  return slice->crowded || (pursuit->rounds == 0 && mf_has_strays(slice)) ? fmax(z, threshold) : z;
}

typedef struct {
  const mf_pursuit *pursuit;
  size_t first;
  double threshold;
} batch_scoring;

static void score_proposal(void *context, size_t k, int thread) {
  (void)thread;
  const batch_scoring *job = context;
  const mf_proposals *proposals = &job->pursuit->proposals;
  const size_t index = job->first + k;
  const mf_shares slice = mf_counted_slice(&job->pursuit->slicer, k, index < proposals->searched);
  proposals->ranking[index] = (mf_weighted){-score_of(job->pursuit, &slice, job->threshold), (double)index};
}

static void rank_proposals(mf_pursuit *pursuit, double threshold) {
  mf_proposals *proposals = &pursuit->proposals;
  if (proposals->climbing > 0)
    mf_ascend(proposals->directions, proposals->climbing, &pursuit->slicer, pursuit->ascent_room);
  for (size_t first = 0; first < proposals->count; first += MF_SLICE_BATCH) {
    const size_t count = mf_count_proposals(pursuit, first, !pursuit->reviewing);
    mf_team_run(&pursuit->team, count, 3e4, score_proposal, &(batch_scoring){pursuit, first, threshold});
  }
  mf_sort_weighted(proposals->ranking, proposals->count, proposals->spare);
}

/* Tests a proposal again as earlier steps have left the particles, on rows that did not choose it, and steps along it
 * if it still passes. Returns its score if so. */
static double try_step(mf_pursuit *pursuit, size_t index, double threshold) {
  const mf_proposals *proposals = &pursuit->proposals;
  const bool searched = index < proposals->searched;
  double *simple = proposals->directions + proposals->count * pursuit->shape.cols, score = -INFINITY;
  const double *versions[] = {proposal(pursuit, index), simple};
  const size_t count = searched && mf_simplify(simple, versions[0], pursuit) ? 2 : 1, before = pursuit->result.steps;
  size_t chosen = 0;
  mf_count_slices(&pursuit->slicer, versions, count, false);
  for (size_t k = 0; k < count; k++) {
    const mf_shares held_out = mf_counted_slice(&pursuit->slicer, k, searched);
    const double own = score_of(pursuit, &held_out, threshold);
    if (own >= score) score = own, chosen = k;
  }
  if (score < threshold) return -INFINITY;
  const mf_shares counted = mf_counted_slice(&pursuit->slicer, chosen, false);
  const mf_shares slice = exact_slice(pursuit, versions[chosen], counted);
  if (counted.crowded) score = score_of(pursuit, &slice, threshold);
  /* Ties in the target can never be matched exactly, however close the particles come. */
  if (score < threshold || mf_distance_in(&slice) < 1e-5 * pursuit->slicer.scales[chosen]) return -INFINITY;
  take_step(pursuit, versions[chosen], &slice, threshold);
  if (pursuit->result.steps == before) return -INFINITY;
  pursuit->sharp |= counted.crowded;
  return score;
}

/* Tries the proposals that pass, best first. Returns whether any step scored above `clear`. */
static bool take_earned_steps(mf_pursuit *pursuit, double threshold, double clear) {
  const mf_proposals *proposals = &pursuit->proposals;
  size_t clear_steps = 0, clear_guesses = 0;
  rank_proposals(pursuit, threshold);
  for (size_t rank = 0; rank < proposals->count && pursuit->result.steps < pursuit->rules->max_steps; rank++) {
    if (!(-proposals->ranking[rank].value >= threshold)) break;
    const size_t index = (size_t)proposals->ranking[rank].weight;
    const double score = try_step(pursuit, index, pursuit->sharp ? clear : threshold);
    if (fmin(score, -proposals->ranking[rank].value) > clear)
      clear_steps++, clear_guesses += index >= proposals->searched;
  }
  /* The first round's columns and axes are no blind guesses. */
  if (pursuit->rounds > 0 && pursuit->shape.cols <= MF_MOST_GUESSED_COLS)
    pursuit->guesses += proposals->count - proposals->searched, pursuit->lucky_guesses += clear_guesses;
  return clear_steps > 0;
}

/* A direction must beat chance to earn a step. But where blind guesses have often found clear differences, the next
 * probably holds one too, and stopping at the test's limit would leave errors as large as the noise itself. So the
 * threshold, and the penalty of a knot, fall to about the normal score of the guesses' rate of success. Only a clear step
 * shows that there is more to find, and the bar for that rises once the steps are very many: rows that come in close
 * bunches show differences without end. */
static void round_until_noise(mf_pursuit *pursuit) {
  const bool on_line = pursuit->shape.cols == 1, forced = on_line && !pursuit->reviewing;
  const double effort = (double)pursuit->result.steps / (200 + 50 * (double)pursuit->shape.cols);
  const double chance = mf_chance_score(mf_max_size(pursuit->proposals.count, 8)),
               clear = chance + MF_CLEAR_MARGIN + pow(effort, 4);
  const double odds_against = (double)(pursuit->guesses + 8 - pursuit->lucky_guesses) / (double)pursuit->lucky_guesses;
  const double threshold = forced ? -INFINITY : fmin(chance, log(odds_against) / 1.7 - 0.5);
  pursuit->idle = take_earned_steps(pursuit, threshold, clear) ? 0 : pursuit->idle + 1;
  if (on_line || pursuit->reviewing || pursuit->idle >= pursuit->rules->patience)
    pursuit->result.outcome = MF_NO_EVIDENCE;
}

/* The paper's rule: one step a round, until the estimate of W2 changes by a small enough share. */
static void round_until_rest(mf_pursuit *pursuit) {
  const size_t before = pursuit->result.steps;
  if (pursuit->proposals.count > 1) rank_proposals(pursuit, -INFINITY);
  const double *direction =
      proposal(pursuit, pursuit->proposals.count > 1 ? (size_t)pursuit->proposals.ranking->weight : 0);
  mf_shares slice = {0};
  if (pursuit->rules->map == MF_SPLINE_MAP) {
    mf_count_slices(&pursuit->slicer, &direction, 1, false);
    slice = exact_slice(pursuit, direction, mf_counted_slice(&pursuit->slicer, 0, false));
  }
  take_step(pursuit, direction, &slice, mf_chance_score(8));
  const double *trace = pursuit->result.trace;
  if (pursuit->result.steps == before ||
      fabs(trace[before] - (before > 0 ? trace[before - 1] : 0)) <= pursuit->rules->tolerance * trace[before]) {
    pursuit->result.outcome = MF_SETTLED;
  }
}

void mf_take_round(mf_pursuit *pursuit) {
  const mf_rules *rules = pursuit->rules;
  (rules->stopping == MF_STOP_AT_NOISE ? round_until_noise : round_until_rest)(pursuit);
  pursuit->rounds++;
  if (pursuit->result.outcome != MF_RUNNING) return;
  if (pursuit->result.steps >= rules->max_steps) {
    pursuit->result.outcome = MF_STEP_LIMIT;
  } else if (mf_needs_moments(rules->directions)) {
    mf_measure(&pursuit->moments[MF_SOURCE], &pursuit->particles, NULL, &pursuit->team);
  }
}
