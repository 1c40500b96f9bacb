/* Weighted means and covariances of clouds. */
#ifndef MF_CLOUD_MOMENTS_H
#define MF_CLOUD_MOMENTS_H

#include "cloud/cloud.h"

typedef struct {
  double *mean, *covariance; /* the covariance divides by size - 1 */
  double size;
  size_t cols;
  double *sums; /* scratch */
} mf_moments;

mf_moments mf_new_moments(size_t cols);

/* Safe in a worker. */
void mf_measure(mf_moments *moments, const mf_cloud *cloud, const mf_team *team);

/* For standardised z = (x - centre) and a bounded, centred function g of |z|^2, sets `mean` to the mean of g z and
 * `covariance` to that of g z z', over `tiles` tiles from `first`, cyclically. They see skewness and kurtosis. */
void mf_measure_shape(mf_moments *moments, const mf_cloud *cloud, const double *centre, double spread, size_t first,
                      size_t tiles, const mf_team *team);

#endif
