#ifndef MF_BRIDGE_FINDINGS_H
#define MF_BRIDGE_FINDINGS_H

#include <Rinternals.h>

/* -> list(rows, distances), each with `count` rows and a column for each query. */
SEXP C_nearest_rows(SEXP reference, SEXP queries, SEXP request);

/* `slots` is list(starts, rows, values, dims) of a dgCMatrix. -> the matrix of mf_sparse_sums(). */
SEXP C_sparse_sums(SEXP slots, SEXP contrasts, SEXP request);

#define MF_FINDINGS_ROUTINES(routine) routine(C_nearest_rows, 3) routine(C_sparse_sums, 3)

#endif
