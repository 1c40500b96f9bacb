/* The pairs of columns whose dependence differs most between two clouds. A search among all directions needs rows in
 * proportion to the columns, but this needs them only in proportion to the logarithm. Main thread only. */
#ifndef MF_SEARCH_PAIRS_H
#define MF_SEARCH_PAIRS_H

#include "search/slice.h"

/* For standardised columns u and v, the mean of u (v^2 - 1) shows a curve, and that of (u^2 - 1) (v^2 - 1) a funnel,
 * ring or cross. */
enum { MF_CURVED_PAIR, MF_SPREAD_PAIR, MF_PAIR_KINDS };

typedef struct {
  size_t first, second;
} mf_pair;

/* Looks at rows in the slicer's windows. `frame` leads from the clouds' white space to the columns. */
void mf_find_pairs(mf_pair pairs[MF_PAIR_KINDS], const mf_slicer *slicer, const mf_gaussian *frame);

#endif
