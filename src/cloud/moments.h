/* Weighted means and covariances of clouds, with outlying rows damped on request. */
#ifndef MF_CLOUD_MOMENTS_H
#define MF_CLOUD_MOMENTS_H

#include "cloud/cloud.h"

/* A box around the bulk of a cloud. A row r times as far out as its side counts r^-4 as much, so that no single row
 * can move a covariance. `reach` is the reciprocal of the half-width, and 0 leaves a column open. */
typedef struct {
  double *centre, *reach;
} mf_fence;

/* A half-width, in ranges between the outer deciles: 6.4 standard deviations of a normal. */
#define MF_FENCE_WIDTHS 2.5

/* Main thread only. */
mf_fence mf_fence_around(const mf_cloud *cloud);

/* Makes `fence` equal to `other` in the columns where they are alike, so that samples of one law are damped alike. */
void mf_share_fence(mf_fence fence, mf_fence other, size_t cols);

typedef struct {
  double *mean, *covariance; /* the covariance divides by size - 1 */
  double size;
  size_t cols;
  double *sums; /* scratch */
} mf_moments;

mf_moments mf_new_moments(size_t cols);

/* `fence` may be NULL. Safe in a worker. */
void mf_measure(mf_moments *moments, const mf_cloud *cloud, const mf_fence *fence, const mf_team *team);

/* For standardised z = (x - centre) and a bounded, centred function g of |z|^2, sets `mean` to the mean of g z and
 * `covariance` to that of g z z', over `tiles` tiles from `first`, cyclically. They see skewness and kurtosis. */
void mf_measure_shape(mf_moments *moments, const mf_cloud *cloud, const double *centre, double spread, size_t first,
                      size_t tiles, const mf_team *team);

#endif
