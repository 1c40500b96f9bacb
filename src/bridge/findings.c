#include "bridge/findings.h"

#include "bridge/objects.h"
#include "findings/neighbours.h"
#include "findings/sparse.h"

SEXP C_nearest_rows(SEXP reference, SEXP queries, SEXP request) {
  const mf_matrix known = mf_as_matrix(reference, "data"), asked = mf_as_matrix(queries, "data");
  const int count = mf_int_field(request, "count");
  mf_require(known.cols > 0 && known.cols == asked.cols && count > 0 && (size_t)count <= known.rows, "data");
  const char *names[] = {"rows", "distances", ""};
  SEXP result = PROTECT(Rf_mkNamed(VECSXP, names));
  int *rows = INTEGER(SET_VECTOR_ELT(result, 0, Rf_allocMatrix(INTSXP, count, (int)asked.rows)));
  double *distances = REAL(SET_VECTOR_ELT(result, 1, mf_new_matrix((size_t)count, asked.rows)));
  mf_find_neighbours(known, asked, (mf_neighbours){rows, distances, (size_t)count}, mf_int_field(request, "threads"));
  UNPROTECT(1);
  return result;
}

static mf_sparse as_sparse(SEXP slots) {
  const int *dims = mf_as_ints(mf_field(slots, "dims"), 2, "features");
  mf_require(dims[0] >= 0 && dims[1] >= 0, "features");
  const size_t entries = (size_t)Rf_xlength(mf_field(slots, "values"));
  const mf_sparse x = {mf_as_ints(mf_field(slots, "starts"), (size_t)dims[1] + 1, "features"),
                       mf_as_ints(mf_field(slots, "rows"), entries, "features"),
                       mf_as_doubles(mf_field(slots, "values"), entries, "features"), (size_t)dims[0], (size_t)dims[1]};
  mf_require(mf_sparse_is_sound(x, entries), "features");
  return x;
}

SEXP C_sparse_sums(SEXP slots, SEXP contrasts, SEXP request) {
  const mf_sparse x = as_sparse(slots);
  const bool wide = mf_int_field(request, "wide");
  const size_t count = wide ? x.cols : x.rows, features = wide ? x.rows : x.cols;
  const mf_cell_contrasts cells = {mf_as_matrix(contrasts, "data"),
                                   mf_as_ints(mf_field(request, "places"), count, "data"),
                                   (size_t)mf_int_field(request, "kept"), wide};
  mf_require(cells.kept >= 1 && cells.kept <= cells.contrasts.rows, "data");
  for (size_t i = 0; i < count; i++) mf_require((size_t)cells.places[i] <= cells.contrasts.cols, "data");
  SEXP sums = PROTECT(mf_new_matrix(features, cells.kept + 2));
  mf_sparse_sums(x, &cells, (mf_matrix){REAL(sums), features, cells.kept + 2});
  UNPROTECT(1);
  return sums;
}
