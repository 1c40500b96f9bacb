#include "bridge/objects.h"

#include "base/workspace.h"

#include <R_ext/Random.h>
#include <limits.h>
#include <math.h>
#include <string.h>

/* Calls one of the package's R functions, with one `argument` or, if that is NULL, none. */
static SEXP call_package(const char *function, SEXP argument) {
  SEXP package = PROTECT(R_FindNamespace(PROTECT(Rf_mkString("mongeflow"))));
  SEXP call = PROTECT(argument ? Rf_lang2(Rf_install(function), argument) : Rf_lang1(Rf_install(function)));
  SEXP value = Rf_eval(call, package);
  UNPROTECT(3);
  return value;
}

void mf_require(bool holds, const char *part) {
  if (holds) return;
  call_package("stop_damaged", PROTECT(Rf_mkString(part)));
  UNPROTECT(1);
}

SEXP mf_field(SEXP list, const char *name) {
  mf_require(TYPEOF(list) == VECSXP, name);
  SEXP names = Rf_getAttrib(list, R_NamesSymbol);
  for (R_xlen_t i = 0; i < Rf_xlength(names); i++) {
    if (strcmp(CHAR(STRING_ELT(names, i)), name) == 0) return VECTOR_ELT(list, i);
  }
  return R_NilValue;
}

double *mf_as_doubles(SEXP x, size_t length, const char *part) {
  mf_require(TYPEOF(x) == REALSXP && (size_t)XLENGTH(x) == length, part);
  return REAL(x);
}

int *mf_as_ints(SEXP x, size_t length, const char *part) {
  mf_require(TYPEOF(x) == INTSXP && (size_t)XLENGTH(x) == length, part);
  return INTEGER(x);
}

mf_matrix mf_as_matrix(SEXP x, const char *part) {
  mf_require(Rf_isMatrix(x), part);
  const size_t rows = (size_t)Rf_nrows(x), cols = (size_t)Rf_ncols(x);
  return (mf_matrix){mf_as_doubles(x, rows * cols, part), rows, cols};
}

/* R names the columns of a large matrix by wrapping it, and would copy it whole if asked for a pointer to write to. */
mf_sample mf_as_sample(SEXP points, SEXP weights) {
  mf_require(Rf_isMatrix(points) && TYPEOF(points) == REALSXP, "data");
  const size_t rows = (size_t)Rf_nrows(points), cols = (size_t)Rf_ncols(points);
  mf_require((size_t)XLENGTH(points) == rows * cols, "data");
  return (mf_sample){REAL_RO(points), Rf_isNull(weights) ? NULL : mf_as_doubles(weights, rows, "weights"), rows, cols};
}

const mf_sample *mf_as_samples(SEXP points, SEXP weights) {
  mf_require(TYPEOF(points) == VECSXP && XLENGTH(points) > 0, "data");
  mf_require(Rf_isNull(weights) || (TYPEOF(weights) == VECSXP && XLENGTH(weights) == XLENGTH(points)), "weights");
  mf_sample *samples = MF_NEW(mf_sample, (size_t)XLENGTH(points));
  for (R_xlen_t k = 0; k < XLENGTH(points); k++) {
    samples[k] = mf_as_sample(VECTOR_ELT(points, k), Rf_isNull(weights) ? weights : VECTOR_ELT(weights, k));
    mf_require(samples[k].cols == samples[0].cols, "data");
  }
  return samples;
}

double mf_number_field(SEXP list, const char *name) {
  SEXP x = mf_field(list, name);
  mf_require(Rf_isNumeric(x) && XLENGTH(x) == 1 && !isnan(Rf_asReal(x)), name);
  return Rf_asReal(x);
}

int mf_int_field(SEXP list, const char *name) {
  const double value = mf_number_field(list, name);
  mf_require(fabs(value) <= INT_MAX, name);
  return (int)value;
}

/* The listener runs users' handlers, which may draw random numbers, at moments that depend on the clock. So both the
 * generator's state in C and .Random.seed are left as they were found, since either may be the one in use. */
static void call_listener(void *listener, double share) {
  SEXP stream = PROTECT(call_package("current_stream", NULL));
  MARK_NOT_MUTABLE(stream);
  SEXP argument = PROTECT(Rf_ScalarReal(share));
  PutRNGstate();
  Rf_eval(PROTECT(Rf_lang2((SEXP)listener, argument)), R_BaseEnv);
  GetRNGstate();
  call_package("restore_stream", stream);
  UNPROTECT(3);
}

mf_progress mf_as_progress(SEXP listener) {
  const double quiet_seconds = 1;
  return (mf_progress){call_listener, listener, mf_seconds() + quiet_seconds};
}

SEXP mf_new_doubles(const double *values, size_t length) {
  SEXP x = Rf_allocVector(REALSXP, (R_xlen_t)length);
  if (length > 0) memcpy(REAL(x), values, length * sizeof(double));
  return x;
}

SEXP mf_new_ints(const int *values, size_t length) {
  SEXP x = Rf_allocVector(INTSXP, (R_xlen_t)length);
  if (length > 0) memcpy(INTEGER(x), values, length * sizeof(int));
  return x;
}

SEXP mf_new_matrix(size_t rows, size_t cols) { return Rf_allocMatrix(REALSXP, (int)rows, (int)cols); }
