#ifndef MF_CHECKS_POOLED_H
#define MF_CHECKS_POOLED_H

#include "base/matrix.h"
#include "base/sort.h"

/* Two samples, one above the other: the data in the rows before `first_draw`, then the draws. The weights of each sum
 * to 1. */
typedef struct {
  mf_sample both;
  size_t first_draw;
} mf_pooled;

/* Fills `sorted` with a column's values in increasing order, each with its row number in place of a weight. Both arrays
 * have room for every row. */
static inline void mf_sort_column(mf_sample x, size_t column, mf_weighted *sorted, mf_weighted *spare) {
  for (size_t i = 0; i < x.rows; i++) sorted[i] = (mf_weighted){x.values[column * x.rows + i], (double)i};
  mf_sort_weighted(sorted, x.rows, spare);
}

/* The position after the last value that ties with the one at `start`. */
static inline size_t mf_end_of_tie(const mf_weighted *sorted, size_t count, size_t start) {
  size_t end = start + 1;
  while (end < count && sorted[end].value == sorted[start].value) end++;
  return end;
}

#endif
