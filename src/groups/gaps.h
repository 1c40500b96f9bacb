#ifndef MF_GROUPS_GAPS_H
#define MF_GROUPS_GAPS_H

#include "base/matrix.h"

/* A ball around one row, whose surface lies in a wide gap. Its `radius` is 0 if none was found. */
typedef struct {
  size_t row;
  double radius;
} mf_ball;

/* Looks for a ball that parts at least `fewest` rows from as many others. `scale` has a unit for each column. Main
 * thread only. */
mf_ball mf_find_gap(mf_matrix x, const double *scale, size_t fewest);

#endif
