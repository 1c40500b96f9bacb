/* What two clouds are compared by: L-moments along fixed directions (Hosking's first four: location, scale, skewness
 * and kurtosis). They are linear in the points, so they stay informative when the clouds are far apart. */
#ifndef MF_DYNAMICS_LMOMENTS_H
#define MF_DYNAMICS_LMOMENTS_H

#include "base/matrix.h"

enum { MF_MOST_LMOMENTS = 4 };

/* Direction k, a column of `loadings`, gives the L-moments of orders lowest[k] to highest[k]: `count` in all. */
typedef struct {
  const double *loadings;
  const int *lowest, *highest;
  size_t cols, directions, count;
} mf_lmoment_design;

/* `slopes` and `influence` are both NULL, or rows x count: the derivatives by each row's projection, and by its log
 * weight. */
typedef struct {
  double *values;
  float *slopes, *influence;
} mf_lmoments;

/* The weights of `x` must sum to 1. `scratch` holds x.rows doubles. Safe in a worker. A projection that is not finite
 * gives NaN. */
void mf_find_lmoments(mf_lmoments out, mf_sample x, const mf_lmoment_design *design, double *scratch);

#endif
