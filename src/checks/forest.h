#ifndef MF_CHECKS_FOREST_H
#define MF_CHECKS_FOREST_H

#include "checks/pooled.h"

typedef struct {
  double *chances;    /* for each row, that it is data and no draw, by the trees that did not see it */
  double *importance; /* for each column, the impurity that its splits removed */
} mf_forest_result;

/* Grows a random forest (Breiman 2001) that tells data from draws. Nodes of at most `leaf` rows are not split. It draws
 * random numbers. */
void mf_grow_forest(mf_pooled pooled, int trees, size_t leaf, mf_forest_result result);

#endif
