#ifndef MF_CHECKS_REGIONS_H
#define MF_CHECKS_REGIONS_H

#include "checks/pooled.h"

/* The rows whose values in two columns lie in closed ranges. With one column, both are the same. Every field is a
 * double, so that an array of these is a matrix for R. */
typedef struct {
  double columns[2], lower[2], upper[2]; /* columns count from 1; a range that reaches an end is infinite there */
  double shares[2];                      /* of the data and of the draws */
  double evidence;                       /* the log likelihood ratio, less the log of the number of regions tried */
} mf_region;

/* The region in which data and draws differ most clearly: for each column, and then for each pair among the `paired`
 * columns, which count from 1. */
void mf_find_regions(mf_pooled pooled, const int *paired, size_t paired_count, mf_region *regions);

#endif
