#include "transport/pursuit.h"

#include "base/workspace.h"
#include "cloud/draw.h"
#include "search/evidence.h"
#include "search/proposals.h"
#include "transport/calibration.h"

#include <Rmath.h>
#include <math.h>
#include <string.h>

/* Where they decide nothing, the cost is measured on this many particles, and the shape of its trace on that many. */
enum { COSTED_ROWS = 2048, TRACED_ROWS = 2 * MF_TILE };

static bool step_along(mf_pursuit *pursuit, const mf_finding *found, mf_penalties penalties) {
  mf_result *result = &pursuit->result;
  if (!mf_take_step(&pursuit->stepper, &result->map, &pursuit->particles, &pursuit->search.slicer, found, penalties))
    return false;
  const size_t rows = pursuit->rules->stopping == MF_STOP_AT_REST ? SIZE_MAX : TRACED_ROWS;
  result->trace[result->map.steps - 1] =
      mf_cloud_movement(&pursuit->origin, &pursuit->particles, pursuit->working_view, rows, &pursuit->team);
  return true;
}

/* A round of the default rule. A difference is a discovery when its score passes mf_discovery_score(), and the pursuit
 * ends after `patience` rounds without one. */
static void round_until_noise(mf_pursuit *pursuit) {
  mf_search *search = &pursuit->search;
  const double clear = mf_chance_score(mf_max_size(search->count, 8)) + 0.7 +
                       pow((double)search->steps / (200 + 50 * (double)search->shape.cols), 4);
  const double level = 1 * (double)pursuit->discovered / (double)(pursuit->tested + 8);
  const double threshold = fmin(clear - 0, 0 + Rf_qnorm5(level, 0, 1, 0, 0));
  const mf_penalties penalties = {fmax(threshold - 0.5, 0.25), 3, 3};
  const size_t before = pursuit->discovered;
  mf_rank_proposals(search);
  for (size_t rank = 0; rank < search->count && pursuit->result.map.steps < pursuit->rules->max_steps; rank++) {
    const double first_score = -search->ranking[rank].value;
    if (!(first_score >= threshold)) break;
    const mf_finding found = mf_examine_proposal(search, (size_t)search->ranking[rank].weight, threshold);
    /* Ties in the target can never be matched exactly, however close the particles come. */
    if (found.score < threshold || mf_distance_in(&found.shares) < 1e-5 * found.sd) continue;
    if (step_along(pursuit, &found, penalties) && fmin(found.score, first_score) > clear) pursuit->discovered++;
  }
  pursuit->tested += search->count;
  pursuit->idle = pursuit->discovered > before ? 0 : pursuit->idle + 1;
  if (pursuit->idle >= pursuit->rules->patience) pursuit->result.outcome = MF_NO_EVIDENCE;
}

/* In one column a single step does everything, and no later one will refine it or add its noise. */
static void round_on_line(mf_pursuit *pursuit) {
  const mf_finding found = mf_examine_proposal(&pursuit->search, 0, -INFINITY);
  if (!pursuit->rules->margins) step_along(pursuit, &found, (mf_penalties){0, 2, 1.5});
  pursuit->result.outcome = MF_NO_EVIDENCE;
}

/* The paper's rule: one step a round, until the estimate of W2 changes by a small enough share. */
static void round_until_rest(mf_pursuit *pursuit) {
  mf_search *search = &pursuit->search;
  const size_t before = pursuit->result.map.steps;
  if (search->count > 1) mf_rank_proposals(search);
  const size_t best = search->count > 1 ? (size_t)search->ranking->weight : 0;
  const mf_finding found = pursuit->rules->map == MF_SPLINE_MAP ? mf_examine_proposal(search, best, -INFINITY)
                                                                : (mf_finding){.direction = mf_proposal(search, best)};
  const double *trace = pursuit->result.trace;
  if (!step_along(pursuit, &found, (mf_penalties){2, 3, 3}) ||
      fabs(trace[before] - (before > 0 ? trace[before - 1] : 0)) <= pursuit->rules->tolerance * trace[before]) {
    pursuit->result.outcome = MF_SETTLED;
  }
}

static void take_round(void *running, size_t index, int thread) {
  (void)thread;
  mf_pursuit *pursuit = ((mf_pursuit **)running)[index];
  const bool on_line = pursuit->target.cols == 1;
  (pursuit->rules->stopping == MF_STOP_AT_REST ? round_until_rest
   : on_line                                   ? round_on_line
                                               : round_until_noise)(pursuit);
  pursuit->search.round++;
  if (pursuit->result.outcome == MF_RUNNING && pursuit->result.map.steps >= pursuit->rules->max_steps)
    pursuit->result.outcome = MF_STEP_LIMIT;
}

static void prepare_round(mf_pursuit *pursuit) {
  mf_result *result = &pursuit->result;
  mf_search *search = &pursuit->search;
  search->taken = result->map.directions, search->steps = result->map.steps;
  mf_propose(search, pursuit->rules->directions);
  const size_t steps = pursuit->rules->stopping == MF_STOP_AT_REST ? 1 : search->count, room = result->map.step_room;
  mf_reserve_steps(&result->map, steps, mf_most_knots(pursuit->rules, pursuit->particles.rows));
  if (result->map.step_room == room) return;
  double *trace = MF_NEW(double, result->map.step_room);
  if (result->map.steps > 0) memcpy(trace, result->trace, result->map.steps * sizeof(double));
  result->trace = trace;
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
    mf_parallel(side_by_side ? threads : 1, active, take_round, (void *)running);
    for (size_t k = 0; k < active; k++) running[k]->team.in_worker = false;
    mf_advance(progress, share);
  }
}

/* A target with no spread in some direction is blurred by a part in a million, or no invertible map could reach it. */
static mf_gaussian fit_target(mf_pursuit *pursuit) {
  mf_gaussian target = mf_gaussian_of(&pursuit->target, &pursuit->team);
  if (target.flat && pursuit->rules->gaussian) {
    double *blur = MF_NEW(double, target.cols);
    for (size_t j = 0; j < target.cols; j++) blur[j] = 1e-6 * fmax(target.sd[j], 1);
    mf_blur_cloud(&pursuit->target, blur);
    target = mf_gaussian_of(&pursuit->target, &pursuit->team);
  }
  mf_align_with_axes(&target, pursuit->metrics[MF_TARGET]);
  return target;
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
  mf_make_move(&pursuit->particles, mf_affine_move(affine), &pursuit->team);
  mf_add_affine(&pursuit->result.map, affine);
}

static void keep_floats(mf_pursuit *pursuit, const double *centre) {
  mf_keep_floats(&pursuit->particles, centre, &pursuit->team);
  mf_keep_floats(&pursuit->target, centre, &pursuit->team);
}

/* Moves both clouds to where the target is white: there every direction is equally visible, and thin structure is
 * matched as well as wide. The particles go by way of the Gaussian map. */
static void enter_white_space(mf_pursuit *pursuit, mf_gaussian target) {
  const mf_gaussian source = mf_gaussian_of(&pursuit->particles, &pursuit->team);
  const mf_affine whitening = mf_whitening(&target);
  const mf_affine matching =
      mf_gaussian_map(&source, pursuit->metrics[MF_SOURCE], &target, pursuit->metrics[MF_TARGET]);
  move_by(pursuit, mf_compose(target.cols, matching, whitening));
  mf_make_move(&pursuit->target, mf_affine_move(whitening), &pursuit->team);
  pursuit->search.shape = standard_gaussian(target.cols, target.shrunk || source.shrunk);
  pursuit->search.frame = target;
  pursuit->working_view = (mf_moves){MF_NEW(mf_move, pursuit->view.count + 1), pursuit->view.count + 1};
  pursuit->working_view.items[0] = mf_affine_move(mf_colouring(&target));
  for (size_t k = 0; k < pursuit->view.count; k++) pursuit->working_view.items[k + 1] = pursuit->view.items[k];
}

static bool counts_as_it_goes(const mf_rules *rules) {
  return rules->directions == MF_SLICED || rules->map == MF_SPLINE_MAP || rules->stopping == MF_STOP_AT_NOISE;
}

static void open_pursuit(mf_pursuit *pursuit) {
  mf_search *search = &pursuit->search;
  const mf_gaussian target = fit_target(pursuit);
  pursuit->result = (mf_result){.map = mf_new_map(target.cols, pursuit->rules->map == MF_SPLINE_MAP), .excess = NAN};
  pursuit->tested = pursuit->discovered = pursuit->idle = pursuit->stepper.stand_ins = search->round = 0;
  search->slicer.windows[MF_SOURCE] = search->slicer.windows[MF_TARGET] = (mf_window){0, 0};
  if (pursuit->rules->gaussian) {
    enter_white_space(pursuit, target);
  } else {
    search->shape = target, search->frame = standard_gaussian(target.cols, false);
    pursuit->working_view = pursuit->view;
  }
  if (counts_as_it_goes(pursuit->rules)) keep_floats(pursuit, search->shape.mean);
}

/* Steps leave small errors in the moments, which a second Gaussian map removes on the way out. */
static void leave_white_space(mf_pursuit *pursuit) {
  const size_t cols = pursuit->target.cols;
  mf_affine exit = mf_colouring(&pursuit->search.frame);
  if (pursuit->result.map.steps > 0 && !pursuit->search.shape.shrunk && 1) {
    const mf_gaussian source = mf_gaussian_of(&pursuit->particles, &pursuit->team);
    mf_gaussian white = pursuit->search.shape;
    white.correlation = white.root, white.size = pursuit->target.size, white.sd = MF_NEW(double, cols);
    for (size_t j = 0; j < cols; j++) white.sd[j] = 1;
    exit = mf_compose(cols, mf_gaussian_map(&source, MF_PLAIN_METRIC, &white, MF_PLAIN_METRIC), exit);
  }
  move_by(pursuit, exit);
}

static void measure_difference(mf_pursuit *pursuit) {
  mf_search *search = &pursuit->search;
  double chi_square = 0, degrees = 0, worst = -INFINITY;
  if (!counts_as_it_goes(pursuit->rules)) keep_floats(pursuit, search->shape.mean);
  mf_propose_probes(search, !pursuit->rules->margins);
  for (size_t first = 0; first < search->count; first += MF_SLICE_BATCH) {
    const size_t count = mf_count_proposals(search, first);
    for (size_t k = 0; k < count; k++) {
      const mf_shares shares = mf_counted_slice(&search->slicer, k, false);
      const mf_evidence evidence = mf_evidence_in(&shares);
      chi_square += evidence.chi_square, degrees += evidence.degrees, worst = fmax(worst, evidence.z);
    }
  }
  pursuit->result.difference = degrees > 0 ? chi_square / degrees : 0;
  pursuit->result.within_noise = worst < mf_chance_score(mf_max_size(search->count, 8)) + 1;
  keep_floats(pursuit, NULL);
}

static void close_pursuit(mf_pursuit *pursuit) {
  mf_result *result = &pursuit->result;
  measure_difference(pursuit);
  if (pursuit->rules->gaussian) leave_white_space(pursuit);
  if (pursuit->rules->margins) result->map.calibration = mf_calibrate(&pursuit->particles, &pursuit->team);
  result->stand_ins = pursuit->stepper.stand_ins;
  result->cost = mf_cloud_movement(&pursuit->origin, &pursuit->particles, pursuit->view, SIZE_MAX, &pursuit->team);
  const size_t steps = result->map.steps;
  if (pursuit->rules->stopping == MF_STOP_AT_REST || steps == 0 || !(result->trace[steps - 1] > 0)) return;
  for (size_t k = 0; k < steps; k++) result->trace[k] *= result->cost / result->trace[steps - 1];
}

void mf_pursue(mf_pursuit *pursuits, size_t count, mf_progress *progress, double share) {
  for (size_t k = 0; k < count; k++) open_pursuit(pursuits + k);
  run_rounds(pursuits, count, progress, share);
  for (size_t k = 0; k < count; k++) close_pursuit(pursuits + k);
}

size_t mf_origin_rows(const mf_rules *rules, size_t particles) {
  return rules->stopping == MF_STOP_AT_REST ? particles : mf_min_size(particles, COSTED_ROWS);
}

void mf_init_pursuit(mf_pursuit *pursuit, const size_t rows[MF_SIDES], size_t cols, const bool weighted[MF_SIDES],
                     const mf_rules *rules, int threads) {
  *pursuit = (mf_pursuit){.particles = mf_new_cloud(rows[MF_SOURCE], cols, weighted[MF_SOURCE]),
                          .target = mf_new_cloud(rows[MF_TARGET], cols, weighted[MF_TARGET]),
                          .origin = mf_new_cloud(mf_origin_rows(rules, rows[MF_SOURCE]), cols, false),
                          .rules = rules,
                          .team = mf_new_team(threads, cols),
                          .stepper = mf_new_stepper(rules, rows[MF_SOURCE], rows[MF_TARGET])};
  mf_init_search(&pursuit->search, &pursuit->particles, &pursuit->target, &pursuit->team);
}
