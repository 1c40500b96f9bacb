#include "transport/stages.h"

#include "base/workspace.h"
#include "search/evidence.h"
#include "transport/directions.h"
#include "transport/gulfs.h"
#include "transport/knots.h"
#include "transport/step.h"
#include "transport/warp.h"

#include <math.h>

static mf_gaussian fit_side(mf_pursuit *pursuit, int side, mf_fence fence) {
  const mf_cloud *cloud = pursuit->slicer.clouds[side];
  mf_moments moments = pursuit->moments[side];
  moments.mean = MF_NEW(double, cloud->cols);
  mf_measure(&moments, cloud, &fence, &pursuit->team);
  return mf_fit_gaussian(&moments, true);
}

/* A target with no spread in some direction is blurred by a part in a million, or no invertible map could reach it. */
static mf_gaussian fit_target(mf_pursuit *pursuit, mf_fence fence) {
  const mf_gaussian target = fit_side(pursuit, MF_TARGET, fence);
  if (!target.flat || !pursuit->rules->gaussian) return target;
  double *blur = MF_NEW(double, target.cols);
  for (size_t j = 0; j < target.cols; j++) {
    const bool constant =
        pursuit->moments[MF_TARGET].covariance[j * (target.cols + 1)] < target.sd[j] * target.sd[j] / 2;
    blur[j] = (constant ? 1e3 : 1e-6) * target.sd[j];
  }
  mf_blur_cloud(&pursuit->target, blur);
  return fit_side(pursuit, MF_TARGET, fence);
}

static mf_gaussian standard_gaussian(size_t cols, bool shrunk) {
  double *identity = MF_ZEROS(double, cols *cols);
  for (size_t j = 0; j < cols; j++) identity[j * (cols + 1)] = 1;
  return (mf_gaussian){.mean = MF_ZEROS(double, cols),
                       .root = identity,
                       .inverse_root = identity,
                       .size = INFINITY,
                       .cols = cols,
                       .white = true,
                       .shrunk = shrunk};
}

static void move_by(mf_pursuit *pursuit, mf_affine affine) {
  mf_move_cloud(&pursuit->particles, &(mf_move){.affine = affine}, 1, &pursuit->team);
  mf_add_affine(&pursuit->result.map, affine);
}

static void sketch_about(mf_pursuit *pursuit, const double *centre) {
  mf_keep_floats(&pursuit->particles, centre, &pursuit->team);
  mf_keep_floats(&pursuit->target, centre, &pursuit->team);
}

static bool counts_as_it_goes(const mf_rules *rules) {
  return rules->directions == MF_SLICED || rules->map == MF_SPLINE_MAP || rules->stopping == MF_STOP_AT_NOISE;
}

static mf_move step_through(const double *direction, mf_knots knots, bool smooth, bool inverse) {
  mf_curve *curve = MF_NEW(mf_curve, 1);
  *curve = mf_curve_through(knots, smooth, inverse, MF_NEW(mf_segment, knots.count + 1));
  return (mf_move){1, direction, curve, {NULL, NULL}};
}

static void step_particles(mf_pursuit *pursuit, const double *direction, mf_knots knots) {
  const mf_move move = step_through(direction, knots, pursuit->result.map.smooth, false);
  mf_move_cloud(&pursuit->particles, &move, 1, &pursuit->team);
  mf_copy_step(&pursuit->result.map, direction, knots);
}

static const double *axis_of(const mf_pursuit *pursuit, size_t col) {
  double *axis = MF_ZEROS(double, pursuit->target.cols);
  axis[col] = 1;
  return axis;
}

static mf_knots new_knots(size_t room) { return (mf_knots){MF_NEW(double, room), MF_NEW(double, room), 0}; }

static void score_knots(mf_knots knots[MF_SIDES], mf_pursuit *pursuit, const double *axis) {
  mf_sort_both(&pursuit->slicer, axis);
  mf_warp_knots(knots, &pursuit->slicer);
  if (pursuit->target.cols > MF_MOST_GUESSED_COLS) return;
  /* The warp removes a difference that guesses would have found, and that tells of more to come. */
  const mf_shares shapes = mf_sorted_slice(&pursuit->slicer);
  pursuit->guesses++;
  pursuit->lucky_guesses += mf_evidence_in(&shapes).z > mf_chance_score(8) + MF_CLEAR_MARGIN;
}

typedef enum { UNWARPED, TO_SCORES, NARROWED } warp;

/* Warps one column of both clouds, and adds the target's way back to the exit. */
static void warp_column(mf_pursuit *pursuit, size_t col, warp kind) {
  const mf_map *map = &pursuit->result.map;
  const double *axis = axis_of(pursuit, col);
  const size_t room = mf_max_size(MF_MOST_WARP_KNOTS, MF_MOST_GULF_KNOTS);
  mf_knots knots[MF_SIDES] = {new_knots(room), new_knots(room)};
  if (kind == TO_SCORES) {
    score_knots(knots, pursuit, axis);
  } else {
    mf_gulf_knots(knots, &pursuit->slicer, col);
    pursuit->parted = true;
  }
  const mf_knots back = {knots[MF_TARGET].to, knots[MF_TARGET].from, knots[MF_TARGET].count};
  const mf_move target_move = step_through(axis, back, map->smooth, true);
  mf_move_cloud(&pursuit->target, &target_move, 1, &pursuit->team);
  if (knots[MF_SOURCE].count > 0) step_particles(pursuit, axis, knots[MF_SOURCE]);
  pursuit->exit_knots[pursuit->exits] = back;
  pursuit->exit[pursuit->exits++] = step_through(axis, back, map->smooth, false);
}

static void find_fences(mf_fence fences[MF_SIDES], const mf_pursuit *pursuit) {
  for (int side = 0; side < MF_SIDES; side++) fences[side] = mf_fence_around(pursuit->slicer.clouds[side]);
}

/* Edges and gulfs are left alone in a column that the others nearly determine: keeping their relation straight matters
 * more. */
static const warp *choose_warps(mf_pursuit *pursuit, const mf_fence fences[MF_SIDES]) {
  const size_t cols = pursuit->target.cols;
  warp *warps = MF_ZEROS(warp, cols);
  if (cols == 1) return warps;
  const bool *heavy = mf_heavy_columns(&pursuit->slicer, fences);
  const bool *edged = mf_edged_columns(&pursuit->slicer), *gulfed = mf_gulfed_columns(&pursuit->slicer);
  mf_gaussian target = {0};
  for (size_t j = 0; j < cols; j++) {
    warps[j] = heavy[j] ? TO_SCORES : gulfed[j] ? NARROWED : edged[j] ? TO_SCORES : UNWARPED;
    if (heavy[j] || warps[j] == UNWARPED) continue;
    if (!target.sd) target = fit_side(pursuit, MF_TARGET, fences[MF_TARGET]);
    if (!(mf_residual_sd(&target, j) > target.sd[j] / 3)) warps[j] = UNWARPED;
  }
  return warps;
}

/* Moves both clouds to where the target is white: there every direction is equally visible, and thin structure is
 * matched as well as wide. The particles go by way of the Gaussian map. */
static void enter_white_space(mf_pursuit *pursuit) {
  const size_t cols = pursuit->target.cols;
  mf_fence fences[MF_SIDES];
  find_fences(fences, pursuit);
  const warp *warps = choose_warps(pursuit, fences);
  pursuit->exit = MF_NEW(mf_move, cols + 1);
  pursuit->exit_knots = MF_NEW(mf_knots, cols + 1);
  pursuit->exits = 1;
  for (size_t j = 0; j < cols; j++) {
    if (warps[j] != UNWARPED) warp_column(pursuit, j, warps[j]);
  }
  if (pursuit->exits > 1) find_fences(fences, pursuit);
  mf_share_fence(fences[MF_SOURCE], fences[MF_TARGET], cols);
  const mf_gaussian source = fit_side(pursuit, MF_SOURCE, fences[MF_SOURCE]);
  mf_gaussian target = fit_target(pursuit, fences[MF_TARGET]);
  mf_align_with_axes(&target);
  const mf_move whitening = {.affine = mf_whitening(&target)};
  move_by(pursuit, mf_compose(cols, mf_gaussian_map(&source, &target), whitening.affine));
  mf_move_cloud(&pursuit->target, &whitening, 1, &pursuit->team);
  pursuit->exit[0] = (mf_move){.affine = mf_colouring(&target)};
  pursuit->shape = standard_gaussian(cols, target.shrunk || source.shrunk);
  pursuit->frame = target;
}

void mf_open_pursuit(mf_pursuit *pursuit) {
  const size_t cols = pursuit->target.cols;
  pursuit->result = (mf_result){.map = mf_new_map(cols, pursuit->rules->map == MF_SPLINE_MAP)};
  pursuit->rounds = pursuit->idle = pursuit->guesses = pursuit->lucky_guesses = pursuit->trace_room = pursuit->exits =
      0;
  pursuit->reviewing = pursuit->sharp = pursuit->parted = false;
  pursuit->slicer.windows[MF_SOURCE] = pursuit->slicer.windows[MF_TARGET] = (mf_window){0, 0};
  mf_copy_cloud(&pursuit->origin, &pursuit->particles);
  if (pursuit->rules->gaussian) {
    enter_white_space(pursuit);
  } else {
    pursuit->shape = fit_target(pursuit, mf_fence_around(&pursuit->target));
    mf_align_with_axes(&pursuit->shape);
    pursuit->frame = standard_gaussian(cols, false);
  }
  if (counts_as_it_goes(pursuit->rules)) sketch_about(pursuit, pursuit->shape.mean);
  for (int side = 0; side < MF_SIDES && mf_needs_moments(pursuit->rules->directions); side++) {
    mf_measure(pursuit->moments + side, pursuit->slicer.clouds[side], NULL, &pursuit->team);
  }
}

/* Steps leave small errors in the moments, which a second Gaussian map removes. That can blur sharp features, so the
 * directions that showed any are then reviewed. */
void mf_match_moments_again(mf_pursuit *pursuit) {
  if (!pursuit->rules->gaussian || pursuit->result.steps == 0 || pursuit->shape.shrunk || pursuit->sharp) return;
  const void *mark = mf_mark();
  const mf_fence fence = mf_fence_around(&pursuit->target);
  const mf_gaussian source = fit_side(pursuit, MF_SOURCE, fence), target = fit_side(pursuit, MF_TARGET, fence);
  move_by(pursuit, mf_gaussian_map(&source, &target));
  mf_release(mark);
  pursuit->reviewing = pursuit->rules->directions == MF_SLICED && pursuit->result.outcome == MF_NO_EVIDENCE;
  if (pursuit->reviewing) pursuit->result.outcome = MF_RUNNING;
}

/* Also scores the difference in each column, as it would show at a subsample. */
static void assess(mf_pursuit *pursuit, double *column_scores) {
  double chi_square = 0, degrees = 0, worst = -INFINITY;
  if (!counts_as_it_goes(pursuit->rules)) sketch_about(pursuit, pursuit->shape.mean);
  mf_propose_probes(pursuit);
  for (size_t first = 0; first < pursuit->proposals.count; first += MF_SLICE_BATCH) {
    const size_t count = mf_count_proposals(pursuit, first, false);
    for (size_t k = 0; k < count; k++) {
      mf_shares slice = mf_counted_slice(&pursuit->slicer, k, false);
      const mf_evidence evidence = mf_evidence_in(&slice);
      chi_square += evidence.chi_square, degrees += evidence.degrees, worst = fmax(worst, evidence.z);
      if (first + k >= pursuit->shape.cols) continue;
      for (int side = 0; side < MF_SIDES; side++) slice.size[side] = fmin(slice.size[side], MF_SUBSAMPLE_ROWS);
      column_scores[first + k] = mf_evidence_in(&slice).z;
    }
  }
  pursuit->result.difference = degrees > 0 ? chi_square / degrees : 0;
  pursuit->result.within_noise = worst < mf_chance_score(mf_max_size(pursuit->proposals.count, 8)) + 1;
  sketch_about(pursuit, NULL);
}

/* In the white space a step along one column drags those correlated with it, so their margins may never all match. A
 * last step that moves one column alone keeps every rank. It is left out if it would blur a relation with the others. */
static void mend_margins(mf_pursuit *pursuit, const double *scores) {
  mf_map *map = &pursuit->result.map;
  const double clear = mf_chance_score(mf_max_size(map->cols, 8)) + MF_CLEAR_MARGIN;
  bool target_left = false;
  for (size_t j = 0; j < map->cols; j++) {
    if (!(scores[j] > clear)) continue;
    if (!target_left) mf_move_cloud(&pursuit->target, pursuit->exit, pursuit->exits, &pursuit->team);
    target_left = true;
    const double *axis = axis_of(pursuit, j);
    mf_sort_both(&pursuit->slicer, axis);
    const mf_shares slice = mf_sorted_slice(&pursuit->slicer);
    mf_knots knots = new_knots(MF_MOST_SPLINE_KNOTS);
    if (mf_distance_in(&slice) > mf_residual_sd(&pursuit->frame, j) / 2) continue;
    mf_spline_knots(&knots, &slice, mf_line_penalties());
    if (knots.count > 0) step_particles(pursuit, axis, knots);
  }
}

void mf_close_pursuit(mf_pursuit *pursuit) {
  const mf_rules *rules = pursuit->rules;
  mf_map *map = &pursuit->result.map;
  double *column_scores = MF_ZEROS(double, map->cols);
  assess(pursuit, column_scores);
  mf_move_cloud(&pursuit->particles, pursuit->exit, pursuit->exits, &pursuit->team);
  if (pursuit->exits > 0) mf_add_affine(map, pursuit->exit->affine);
  for (size_t k = 1; k < pursuit->exits; k++) mf_copy_step(map, pursuit->exit[k].directions, pursuit->exit_knots[k]);
  if (rules->gaussian && rules->map == MF_SPLINE_MAP && pursuit->result.outcome == MF_NO_EVIDENCE && map->cols > 1)
    mend_margins(pursuit, column_scores);
  pursuit->exits = 0;
  pursuit->result.cost = mf_movement(pursuit, SIZE_MAX);
}
