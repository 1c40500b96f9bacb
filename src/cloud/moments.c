#include "cloud/moments.h"

#include "base/linalg.h"
#include "base/workspace.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { BLOCKS = 8 };

mf_moments mf_new_moments(size_t cols) {
  return (mf_moments){MF_NEW(double, cols), MF_NEW(double, cols *cols), 0, cols,
                      MF_NEW(double, BLOCKS *mf_round_up((cols + 1) * (cols + 1) + 1, 8))};
}

/* Each block sums the products of the centred columns and a column of ones, then the total weight. */
typedef struct {
  const mf_cloud *cloud;
  const mf_team *team;
  const double *centre;
  double spread; /* the mean of |z|^2 when measuring shape, else 0 */
  size_t first, tiles, stride;
  double *sums;
} summing;

static void shape_factors(double *factors, const double *centred, size_t cols, double spread, double *zeros) {
  double squares[MF_TILE];
  mf_tiles()->distances(squares, centred, memset(zeros, 0, cols * MF_TILE * sizeof(double)), cols);
  const double typical = (double)cols, far = 4 * typical + 16, *roots = centred + cols * MF_TILE;
  for (size_t i = 0; i < MF_TILE; i++) {
    const double square = squares[i] * typical / (spread * roots[i] * roots[i] + DBL_MIN),
                 excess = square > far ? square / far : 1;
    factors[i] = (square - typical - 2) / (excess * excess);
  }
}

static void sum_block(void *context, size_t block, int thread) {
  const summing *job = context;
  const mf_cloud *cloud = job->cloud;
  const size_t cols = cloud->cols, wide = cols + 1;
  double *sums = job->sums + block * job->stride, *left = mf_scratch(job->team, thread), *right = left;
  double *roots = left + cols * MF_TILE, factors[MF_TILE];
  for (size_t at = block * job->tiles / BLOCKS; at < (block + 1) * job->tiles / BLOCKS; at++) {
    const size_t tile = (job->first + at) % mf_tile_count(cloud), rows = mf_rows_in(cloud->rows, tile);
    for (size_t i = 0; i < MF_TILE; i++) roots[i] = i < rows;
    for (size_t i = 0; cloud->weights && i < rows; i++) roots[i] = sqrt(cloud->weights[tile * MF_TILE + i]);
    mf_tiles()->centre(left, mf_tile_of(cloud, tile), cols, job->centre, roots);
    if (job->spread > 0) {
      right = left + wide * MF_TILE;
      shape_factors(factors, left, cols, job->spread, right);
      for (size_t i = 0; i < wide * MF_TILE; i++) right[i] = left[i] * factors[i % MF_TILE];
      sums[wide * wide] += mf_dot(MF_TILE, roots, roots);
    }
    mf_tiles()->cross(sums, left, wide, right, wide, true);
  }
}

/* Leaves the totals in the first block. Long runs are cut so that interrupts are heard. */
static void sum_products(summing job) {
  const size_t wide = job.cloud->cols + 1, end = job.first + job.tiles;
  const size_t run = BLOCKS * (1 + (size_t)5e6 / (wide * wide));
  job.stride = mf_round_up(wide * wide + 1, 8);
  memset(job.sums, 0, BLOCKS * job.stride * sizeof(double));
  for (; job.first < end; job.first += run) {
    job.tiles = mf_min_size(run, end - job.first);
    mf_team_run(job.team, BLOCKS, (double)(job.tiles * MF_TILE * wide * (wide + 8)) / BLOCKS, sum_block, &job);
  }
  for (size_t block = 1; block < BLOCKS; block++)
    mf_add_multiple(job.stride, job.sums, 1, job.sums + block * job.stride);
}

static void average(mf_moments *moments, double mass) {
  const size_t cols = moments->cols, wide = cols + 1;
  for (size_t k = 0; k < cols; k++) {
    moments->mean[k] = moments->sums[k * wide + cols] / mass;
    for (size_t j = k; j < cols; j++) {
      moments->covariance[k * cols + j] = moments->covariance[j * cols + k] = moments->sums[k * wide + j] / mass;
    }
  }
}

void mf_measure(mf_moments *moments, const mf_cloud *cloud, const mf_team *team) {
  const size_t cols = cloud->cols;
  /* Sums are taken about a point of the cloud, so that a distant cloud loses no digits. */
  double *centre = moments->covariance;
  for (size_t j = 0; j < cols; j++) centre[j] = cloud->values[j * MF_TILE];
  sum_products((summing){cloud, team, centre, 0, 0, mf_tile_count(cloud), 0, moments->sums});
  average(moments, moments->sums[(cols + 1) * (cols + 1) - 1]);
  moments->size = cloud->size;
  const double unbiasing = cloud->size > 1.5 ? cloud->size / (cloud->size - 1) : 1;
  for (size_t i = 0; i < cols * cols; i++) {
    moments->covariance[i] = unbiasing * (moments->covariance[i] - moments->mean[i / cols] * moments->mean[i % cols]);
  }
  for (size_t j = 0; j < cols; j++) moments->mean[j] += cloud->values[j * MF_TILE];
}

void mf_measure_shape(mf_moments *moments, const mf_cloud *cloud, const double *centre, double spread, size_t first,
                      size_t tiles, const mf_team *team) {
  sum_products((summing){cloud, team, centre, spread, first, tiles, 0, moments->sums});
  average(moments, moments->sums[(cloud->cols + 1) * (cloud->cols + 1)]);
}
