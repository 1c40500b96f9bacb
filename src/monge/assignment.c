#include "monge/assignment.h"

#include "base/workspace.h"
#include "monge/kernels.h"

#include <math.h>
#include <string.h>

mf_assignment mf_new_assignment(size_t rows, size_t cols) {
  return (mf_assignment){.rows = rows,
                         .cols = cols,
                         .x = MF_NEW(float, rows *cols),
                         .y = MF_NEW(float, rows *cols),
                         .partners = MF_NEW(int, rows),
                         .owners = MF_NEW(int, rows),
                         .waiting = MF_NEW(int, rows),
                         .benefits = MF_NEW(float, rows *rows),
                         .prices = MF_NEW(float, rows),
                         .products = MF_NEW(float, (size_t)MF_TILE *MF_TILE)};
}

/* A pair's benefit is its inner product, and the first prices make each point want its nearest neighbour. */
static void set_benefits(const mf_assignment *job) {
  const size_t rows = job->rows, cols = job->cols;
  const float no_offsets[MF_TILE] = {0};
  memset(job->prices, 0, rows * sizeof(float));
  for (size_t item = 0; item < rows; item += MF_TILE) {
    const float *tile = job->y + item * cols;
    for (size_t i = 0; i < cols * MF_TILE; i++) job->prices[item + i % MF_TILE] += tile[i] * tile[i] / 2;
    for (size_t first = 0; first < rows; first += MF_TILE) {
      mf_tiles()->combine_floats(job->products, tile, cols, job->x + first * cols, no_offsets, MF_TILE);
      for (size_t i = 0; i < MF_TILE; i++)
        memcpy(job->benefits + (first + i) * rows + item, job->products + i * MF_TILE, MF_TILE * sizeof(float));
    }
  }
}

/* Each row without a partner outbids the owner of its best one by at least `increment`. Ordinary points need a few
 * bids each; the limit serves those that rounding has made meaningless. */
static bool run_auction(const mf_assignment *job, float increment) {
  const size_t rows = job->rows;
  const mf_monge_kernels *kernels = mf_monge();
  for (size_t i = 0; i < rows; i++) job->owners[i] = -1, job->waiting[i] = (int)i;
  for (size_t waiting = rows, bids = 0; waiting > 0; bids++) {
    if (bids > rows * rows) return false;
    const int bidder = job->waiting[--waiting];
    const mf_bid bid = kernels->bid(job->benefits + (size_t)bidder * rows, job->prices, rows);
    job->prices[bid.item] += bid.lead + increment;
    if (job->owners[bid.item] >= 0) job->waiting[waiting++] = job->owners[bid.item];
    job->owners[bid.item] = bidder;
  }
  return true;
}

/* Coarse auctions set the prices for finer ones. */
void mf_assign(const mf_assignment *job, float tolerance) {
  const float coarsest = 0.1F, refinement = 5;
  set_benefits(job);
  int coarser = (int)(logf(2 * coarsest / tolerance) / logf(refinement));
  bool finished = true;
  for (; finished && coarser >= 0; coarser--)
    finished = run_auction(job, tolerance / 2 * powf(refinement, (float)coarser));
  for (size_t item = 0; item < job->rows; item++)
    job->partners[finished ? (size_t)job->owners[item] : item] = (int)item;
}

/* Writes the cloud, centred and with a total variance of 1, to `out` with these strides within a tile. Returns the
 * standard deviation that it had. */
static double standardise(float *out, size_t row_stride, size_t col_stride, const mf_cloud *cloud) {
  const size_t rows = cloud->rows, cols = cloud->cols;
  double *means = MF_ZEROS(double, cols), squares = 0;
  for (size_t j = 0; j < cols; j++) {
    for (size_t i = 0; i < rows; i++) means[j] += *mf_cell(cloud, i, j);
    means[j] /= (double)rows;
    for (size_t i = 0; i < rows; i++)
      squares += (*mf_cell(cloud, i, j) - means[j]) * (*mf_cell(cloud, i, j) - means[j]);
  }
  const double sd = sqrt(squares / (double)rows), factor = 1 / sd;
  for (size_t j = 0; isnormal(sd) && j < cols; j++) {
    for (size_t i = 0; i < rows; i++) {
      out[(i - i % MF_TILE) * cols + i % MF_TILE * row_stride + j * col_stride] =
          (float)((*mf_cell(cloud, i, j) - means[j]) * factor);
    }
  }
  return sd;
}

mf_waste mf_measure_waste(const mf_cloud *points, const mf_cloud *images) {
  const void *mark = mf_mark();
  const size_t rows = points->rows, cols = points->cols;
  const mf_assignment job = mf_new_assignment(rows, cols);
  mf_waste waste = {0, 0, standardise(job.x, cols, 1, points) * standardise(job.y, 1, MF_TILE, images)};
  for (size_t i = 0; i < rows * cols; i++) waste.cost += pow(points->values[i] - images->values[i], 2) / (double)rows;
  if (isnormal(waste.spread)) {
    mf_assign(&job, 1e-3F);
    for (size_t i = 0; i < rows; i++)
      waste.saving += (double)(job.benefits[i * rows + (size_t)job.partners[i]] - job.benefits[i * (rows + 1)]);
    waste.saving = fmax(2 * waste.spread * waste.saving / (double)rows, 0);
  }
  mf_release(mark);
  return waste;
}
