/* Pairing two equal batches of points at the least squared distance. */
#ifndef MF_MONGE_ASSIGNMENT_H
#define MF_MONGE_ASSIGNMENT_H

#include "cloud/cloud.h"

/* Scratch for batches of `rows`, a multiple of MF_TILE. The caller fills `x` and `y`, and reads `partners`. */
typedef struct {
  size_t rows, cols;
  float *x;      /* row after row */
  float *y;      /* in tiles */
  int *partners; /* the row of y for each row of x */
  int *owners, *waiting;
  float *benefits, *prices, *products;
} mf_assignment;

mf_assignment mf_new_assignment(size_t rows, size_t cols);

/* Bertsekas's auction. The points have mean zero and a total variance near 1, and the mean squared distance comes within
 * `tolerance` of the least. Safe in a worker. */
void mf_assign(const mf_assignment *job, float tolerance);

/* Mean squared distances, in the clouds' own units. */
typedef struct {
  double cost;   /* from each point to its image */
  double saving; /* by pairing them at best; an optimal map has none */
  double spread; /* the geometric mean of the two total variances */
} mf_waste;

/* For a whole number of tiles of points and their images. Main thread only. */
mf_waste mf_measure_waste(const mf_cloud *points, const mf_cloud *images);

#endif
