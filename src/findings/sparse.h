/* Weighted sums of each feature of a sparse matrix, in one pass and with no copy of it. */
#ifndef MF_FINDINGS_SPARSE_H
#define MF_FINDINGS_SPARSE_H

#include "base/matrix.h"

#include <stdbool.h>

/* A borrowed matrix in compressed columns: column j holds entries starts[j] to starts[j + 1] - 1. */
typedef struct {
  const int *starts, *row_of; /* both from 0 */
  const double *values;
  size_t rows, cols;
} mf_sparse;

typedef struct {
  mf_matrix contrasts; /* a column for each cell that counts; the first row holds the cells' weights */
  const int *places;   /* for each cell of the matrix, its column of `contrasts` from 1, or 0 to leave it out */
  size_t kept;         /* from 1 to the rows of `contrasts` */
  bool wide;           /* whether the cells are the matrix's columns, and its rows the features */
} mf_cell_contrasts;

/* Whether every index of `x` lies within it, given that `row_of` and `values` have `entries` each. */
bool mf_sparse_is_sound(mf_sparse x, size_t entries);

/* Fills the caller's `sums`, of features x (kept + 2): each feature's products with the first `kept` contrasts, the sum
 * of its squared products with the others, and the weighted sum of its squares. */
void mf_sparse_sums(mf_sparse x, const mf_cell_contrasts *cells, mf_matrix sums);

#endif
