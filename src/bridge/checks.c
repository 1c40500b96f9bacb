#include "bridge/checks.h"

#include "bridge/objects.h"
#include "checks/energy.h"
#include "checks/forest.h"
#include "checks/regions.h"

#include <R_ext/Random.h>

static mf_pooled as_pooled(SEXP pooled) {
  const mf_sample both = mf_as_sample(mf_field(pooled, "points"), mf_field(pooled, "weights"));
  const int first_draw = mf_int_field(pooled, "first_draw");
  mf_require(both.weights && both.cols > 0 && first_draw > 0 && (size_t)first_draw < both.rows, "data");
  return (mf_pooled){both, (size_t)first_draw};
}

SEXP C_grow_forest(SEXP pooled, SEXP request) {
  const mf_pooled samples = as_pooled(pooled);
  const int trees = mf_int_field(request, "trees"), leaf = mf_int_field(request, "leaf");
  const char *names[] = {"chances", "importance", ""};
  SEXP result = PROTECT(Rf_mkNamed(VECSXP, names));
  double *chances = REAL(SET_VECTOR_ELT(result, 0, Rf_allocVector(REALSXP, (R_xlen_t)samples.both.rows)));
  double *importance = REAL(SET_VECTOR_ELT(result, 1, Rf_allocVector(REALSXP, (R_xlen_t)samples.both.cols)));
  GetRNGstate();
  mf_grow_forest(samples, trees, (size_t)leaf, (mf_forest_result){chances, importance});
  PutRNGstate();
  UNPROTECT(1);
  return result;
}

SEXP C_find_regions(SEXP pooled, SEXP paired) {
  const mf_pooled samples = as_pooled(pooled);
  const size_t count = (size_t)Rf_xlength(paired);
  const int *columns = mf_as_ints(paired, count, "data");
  for (size_t j = 0; j < count; j++) mf_require(columns[j] > 0 && (size_t)columns[j] <= samples.both.cols, "data");
  SEXP regions =
      PROTECT(mf_new_matrix(sizeof(mf_region) / sizeof(double), samples.both.cols + count * (count - 1) / 2));
  mf_find_regions(samples, columns, count, (mf_region *)REAL(regions));
  UNPROTECT(1);
  return regions;
}

SEXP C_integrate_masses(SEXP values, SEXP masses) {
  const mf_sample line = mf_as_sample(values, R_NilValue);
  const mf_matrix table = mf_as_matrix(masses, "data");
  mf_require(line.cols == 1 && line.rows > 0 && line.rows == table.rows, "data");
  SEXP integrals = PROTECT(mf_new_matrix(2, table.cols));
  mf_integrate_masses(line, table, REAL(integrals));
  UNPROTECT(1);
  return integrals;
}
