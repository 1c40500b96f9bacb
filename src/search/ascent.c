#include "search/ascent.h"

#include "base/linalg.h"

#include <math.h>
#include <string.h>

/* Even bins over five standard deviations each way. Clamping beyond them keeps outliers from steering the search. */
enum { BINS = 64, GROUP = 4, ITERATIONS = 8 };
static const mf_binning binning = {BINS / 2.0F, BINS / 10.0F, 0};

typedef struct {
  double *directions, *room;
  size_t count, room_each;
  const mf_slicer *slicer;
} ascent;

static size_t room_for_group(size_t cols, size_t window_tiles) {
  return mf_round_up(GROUP * (3 * cols + window_tiles * MF_TILE), 8);
}

size_t mf_ascent_room(const mf_slicer *slicer, size_t count, size_t window_tiles) {
  return mf_blocks(count, GROUP) * room_for_group(slicer->clouds[MF_SOURCE]->cols, window_tiles);
}

/* Sets pulls[k] to the distance, in bins, from bin k to the other side's matching quantile, less the best linear fit to
 * those distances: the Gaussian maps settle means and variances, and their noise in a window would drown the rest.
 * Returns the mean squared pull. */
static double find_pulls(double *pulls, const double *own, const double *other) {
  double passed = 0, reached = 0, mean_bin = 0, mean_pull = 0, variance = 0, covariance = 0, squares = 0;
  for (size_t k = 0, match = 0; k < BINS; k++) {
    pulls[k] = 0;
    if (!(own[k] > 0)) continue;
    const double share = passed + own[k] / 2;
    passed += own[k];
    while (match + 1 < BINS && reached + other[match] < share) reached += other[match++];
    pulls[k] = (double)k + 0.5 - (double)match - (other[match] > 0 ? fmin((share - reached) / other[match], 1) : 0.5);
    mean_bin += own[k] * (double)k, mean_pull += own[k] * pulls[k];
  }
  for (size_t k = 0; k < BINS; k++) {
    const double offset = (double)k - mean_bin;
    variance += own[k] * offset * offset, covariance += own[k] * offset * pulls[k];
  }
  const double slope = variance > 0 ? covariance / variance : 0;
  for (size_t k = 0; k < BINS; k++) {
    pulls[k] -= mean_pull + slope * ((double)k - mean_bin);
    squares += own[k] * pulls[k] * pulls[k];
  }
  pulls[0] = pulls[BINS - 1] = 0;
  return squares;
}

static size_t window_tile(const mf_slicer *slicer, int side, size_t at) {
  return (slicer->windows[side].first + at) % mf_tile_count(slicer->clouds[side]);
}

/* The squared Wasserstein distance along each of a group's directions, in standard deviations, and the pulls that its
 * gradient needs, each divided by its side's total weight. */
static void measure(double *heights, float pulls[MF_SIDES][GROUP][BINS], int32_t *bins, const float *scaled,
                    size_t count, const mf_slicer *slicer) {
  const float no_offsets[GROUP] = {0};
  float values[GROUP * MF_TILE];
  double shares[MF_SIDES][GROUP][BINS], totals[MF_SIDES] = {0, 0};
  for (int side = 0; side < MF_SIDES; side++) {
    int64_t counts[GROUP][BINS] = {{0}}, total = 0;
    const mf_cloud *cloud = slicer->clouds[side];
    for (size_t at = 0; at < slicer->windows[side].tiles; at++, bins += (size_t)GROUP * MF_TILE) {
      const size_t tile = window_tile(slicer, side, at);
      mf_tiles()->combine_floats(values, mf_floats_of(cloud, tile), cloud->cols, scaled, no_offsets, count);
      mf_tiles()->bin(bins, values, count * MF_TILE, binning);
      for (size_t k = 0; k < count; k++) mf_tally(counts[k], bins + k * MF_TILE, cloud, tile);
    }
    for (size_t b = 0; b < BINS; b++) total += counts[0][b];
    const double per_total = 1 / (double)total;
    for (size_t k = 0; k < count; k++) {
      for (size_t b = 0; b < BINS; b++) shares[side][k][b] = (double)counts[k][b] * per_total;
    }
    totals[side] = (double)total / mf_tally_unit(cloud);
  }
  for (size_t k = 0; k < count; k++) {
    heights[k] = 0;
    for (int side = 0; side < MF_SIDES; side++) {
      const double density = (double)binning.density, factor = 2 / (totals[side] * density);
      double in_bins[BINS];
      heights[k] += find_pulls(in_bins, shares[side][k], shares[!side][k]) / (2 * density * density);
      for (size_t b = 0; b < BINS; b++) pulls[side][k][b] = (float)(in_bins[b] * factor);
    }
  }
}

static void find_gradients(float *gradients, float pulls[MF_SIDES][GROUP][BINS], const int32_t *bins, size_t count,
                           const mf_slicer *slicer) {
  float values[GROUP * MF_TILE];
  memset(gradients, 0, count * slicer->shape->cols * sizeof *gradients);
  for (int side = 0; side < MF_SIDES; side++) {
    const mf_cloud *cloud = slicer->clouds[side];
    for (size_t at = 0; at < slicer->windows[side].tiles; at++, bins += (size_t)GROUP * MF_TILE) {
      const size_t tile = window_tile(slicer, side, at), rows = mf_rows_in(cloud->rows, tile);
      for (size_t k = 0; k < count; k++) {
        float *row_pulls = values + k * MF_TILE;
#pragma GCC unroll 8
        for (size_t i = 0; i < MF_TILE; i++) row_pulls[i] = pulls[side][k][bins[k * MF_TILE + i]];
        for (size_t i = 0; cloud->weights && i < rows; i++) row_pulls[i] *= (float)cloud->weights[tile * MF_TILE + i];
        for (size_t i = rows; i < MF_TILE; i++) row_pulls[i] = 0;
      }
      mf_tiles()->cross_floats(gradients, mf_floats_of(cloud, tile), cloud->cols, values, count, false);
    }
  }
}

/* One direction's climb. `way` is the unit gradient of the log height at `best`, where its length is `slope`. */
typedef struct {
  double *best, *trial, *way;
  double record, slope, rate;
} climb;

/* Near a hidden direction the height falls off like the sixth or eighth power of a cosine, which gives the first
 * rate. Later rates come from the secant (Barzilai and Borwein, 1988), and a turn that loses height is retried shorter. */
static void turn(climb *state, size_t cols, double height, const float *gradient, double sd) {
  const double first_rate = 1.0 / 8, longest_turn = 0.5;
  if (height > state->record) {
    double outward = 0, onward = 0;
    for (size_t j = 0; j < cols; j++) outward += state->trial[j] * (double)gradient[j];
    for (size_t j = 0; j < cols; j++) {
      const double rise = ((double)gradient[j] - outward * state->trial[j]) / (height * sd);
      if (state->record > 0) onward += rise * state->way[j];
      state->way[j] = rise;
    }
    state->rate = state->record > 0 ? state->rate / fmin(fmax(1 - onward / state->slope, 0.6), 2) : first_rate;
    state->slope = sqrt(mf_dot(cols, state->way, state->way));
    state->record = height;
    memcpy(state->best, state->trial, cols * sizeof(double));
    if (!mf_normalise(cols, state->way)) state->rate = 0;
  } else {
    state->rate = 0.4 * fmin(state->rate, longest_turn / state->slope);
  }
  memcpy(state->trial, state->best, cols * sizeof(double));
  if (!(state->rate > 0)) return;
  mf_add_multiple(cols, state->trial, fmin(state->rate * state->slope, longest_turn), state->way);
  mf_normalise(cols, state->trial);
}

static void ascend_group(void *context, size_t group, int thread) {
  (void)thread;
  const ascent *job = context;
  const size_t cols = job->slicer->shape->cols, count = mf_min_size(GROUP, job->count - group * GROUP);
  double *best = job->directions + group * GROUP * cols, *trials = job->room + group * job->room_each;
  double *ways = trials + GROUP * cols, sds[GROUP], heights[GROUP];
  float *scaled = (float *)(ways + GROUP * cols), *gradients = scaled + GROUP * cols, pulls[MF_SIDES][GROUP][BINS];
  int32_t *bins = (int32_t *)(gradients + GROUP * cols);
  climb climbs[GROUP];
  memcpy(trials, best, count * cols * sizeof(double));
  for (size_t k = 0; k < count; k++) climbs[k] = (climb){best + k * cols, trials + k * cols, ways + k * cols, 0, 1, 0};
  for (int iteration = 1; iteration <= ITERATIONS; iteration++) {
    for (size_t k = 0; k < count; k++) sds[k] = mf_standardise(scaled + k * cols, climbs[k].trial, job->slicer->shape);
    measure(heights, pulls, bins, scaled, count, job->slicer);
    if (iteration < ITERATIONS) find_gradients(gradients, pulls, bins, count, job->slicer);
    for (size_t k = 0; k < count; k++) turn(climbs + k, cols, heights[k], gradients + k * cols, sds[k]);
  }
}

void mf_ascend(double *directions, size_t count, const mf_slicer *slicer, double *room) {
  const size_t cols = slicer->shape->cols;
  const size_t tiles = mf_max_size(slicer->windows[MF_SOURCE].tiles, slicer->windows[MF_TARGET].tiles);
  ascent job = {directions, room, count, room_for_group(cols, tiles), slicer};
  mf_team_run(slicer->team, mf_blocks(count, GROUP), (double)(tiles * MF_TILE * GROUP * (cols + 10) * 48), ascend_group,
              &job);
}
