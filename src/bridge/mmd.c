#include "bridge/mmd.h"

#include "base/workspace.h"
#include "bridge/objects.h"
#include "mmd/fuse.h"
#include "mmd/multiplier.h"
#include "mmd/permutation.h"
#include "mmd/sums.h"

#include <R_ext/Random.h>
#include <string.h>

static size_t length_of(SEXP x) { return (size_t)Rf_xlength(x); }

static const int *ints_of(SEXP x, const char *part) { return mf_as_ints(x, length_of(x), part); }

static mf_sample as_sample(SEXP x) { return mf_as_sample(mf_field(x, "points"), mf_field(x, "weights")); }

static const int *as_units(SEXP x) {
  SEXP units = mf_field(x, "units");
  return Rf_isNull(units) ? NULL : mf_as_ints(units, as_sample(x).rows, "units");
}

static mf_family as_family(int family) {
  mf_require(family >= 0 && family < MF_FAMILIES, "kernel");
  return (mf_family)family;
}

static mf_kernels as_kernels(SEXP kernels) {
  SEXP rates = mf_field(kernels, "rate");
  mf_require(length_of(rates) > 0, "bandwidth");
  const mf_family family = as_family(mf_int_field(kernels, "family"));
  return (mf_kernels){family, mf_as_doubles(rates, length_of(rates), "bandwidth"), length_of(rates)};
}

static mf_run as_run(SEXP run) {
  mf_progress *progress = MF_NEW(mf_progress, 1);
  *progress = mf_as_progress(mf_field(run, "listener"));
  return (mf_run){mf_int_field(run, "threads"), progress, mf_number_field(run, "from"), mf_number_field(run, "to")};
}

static mf_listed_pairs as_listed_pairs(SEXP x, SEXP y, SEXP first, SEXP second) {
  const size_t count = length_of(first);
  return (mf_listed_pairs){as_sample(x), as_sample(y), ints_of(first, "pairs"), mf_as_ints(second, count, "pairs"),
                           count};
}

static mf_design as_design(SEXP design) {
  SEXP labels = mf_field(design, "labels"), strata = mf_field(design, "stratum_starts");
  SEXP shares = mf_field(design, "share_levels");
  const size_t units = length_of(labels);
  int *order = memcpy(MF_NEW(int, units), mf_as_ints(mf_field(design, "order"), units, "design"), units * sizeof(int));
  return (mf_design){.unit_starts = mf_as_ints(mf_field(design, "unit_starts"), units + 1, "design"),
                     .stratum_starts = ints_of(strata, "design"),
                     .labels = ints_of(labels, "design"),
                     .shares = Rf_isNull(shares) ? NULL : ints_of(shares, "design"),
                     .order = order,
                     .units = units,
                     .strata = length_of(strata) - 1,
                     .groups = (size_t)mf_int_field(design, "groups")};
}

SEXP C_kernel_sums(SEXP samples, SEXP kernels, SEXP run) {
  const size_t count = length_of(samples);
  mf_sample *views = MF_NEW(mf_sample, count);
  const int **units = MF_NEW(const int *, count);
  for (size_t g = 0; g < count; g++) {
    views[g] = as_sample(VECTOR_ELT(samples, (R_xlen_t)g));
    units[g] = as_units(VECTOR_ELT(samples, (R_xlen_t)g));
    mf_require(views[g].cols == views[0].cols, "data");
  }
  const mf_kernels chosen = as_kernels(kernels);
  SEXP sums = PROTECT(mf_new_matrix(chosen.count, count * (count + 1) / 2));
  mf_kernel_sums(views, units, count, chosen, as_run(run), REAL(sums));
  UNPROTECT(1);
  return sums;
}

SEXP C_kernel_row_sums(SEXP x, SEXP y, SEXP kernels, SEXP run) {
  const mf_sample rows = as_sample(x), cols = as_sample(y);
  mf_require(rows.cols == cols.cols, "data");
  const mf_kernels chosen = as_kernels(kernels);
  SEXP sums = PROTECT(mf_new_matrix(rows.rows, chosen.count));
  mf_kernel_row_sums(rows, cols, chosen, as_run(run), REAL(sums));
  UNPROTECT(1);
  return sums;
}

SEXP C_listed_kernel_means(SEXP x, SEXP y, SEXP first, SEXP second, SEXP kernels) {
  const mf_kernels chosen = as_kernels(kernels);
  double *means = MF_NEW(double, chosen.count);
  mf_listed_kernel_means(as_listed_pairs(x, y, first, second), chosen, means);
  return mf_new_doubles(means, chosen.count);
}

SEXP C_listed_distances(SEXP x, SEXP first, SEXP second, SEXP family) {
  const mf_listed_pairs pairs = as_listed_pairs(x, x, first, second);
  double *distances = MF_NEW(double, pairs.count);
  mf_listed_distances(pairs, as_family(Rf_asInteger(family)), 0, pairs.count, distances);
  return mf_new_doubles(distances, pairs.count);
}

static double *add_doubles(SEXP list, R_xlen_t position, size_t length) {
  return REAL(SET_VECTOR_ELT(list, position, Rf_allocVector(REALSXP, (R_xlen_t)length)));
}

static SEXP fuse(mf_matrix statistics, size_t rows) {
  SEXP result = PROTECT(Rf_mkNamed(VECSXP, (const char *[]){"statistic", "p_value", "p_values", "z", ""}));
  mf_fuse(statistics, rows,
          (mf_fused){add_doubles(result, 0, 1), add_doubles(result, 1, 1), add_doubles(result, 2, statistics.cols),
                     add_doubles(result, 3, statistics.cols)});
  UNPROTECT(1);
  return result;
}

SEXP C_permutation_test(SEXP x, SEXP design, SEXP kernels, SEXP permutations, SEXP run) {
  const mf_sample pooled = as_sample(x);
  const mf_design exchanges = as_design(design);
  SEXP rates = mf_field(kernels, "rate");
  const size_t count = length_of(rates);
  const mf_kernel_bank bank = {
      mf_as_ints(mf_field(kernels, "family"), count, "kernel"), mf_as_doubles(rates, count, "bandwidth"),
      mf_as_doubles(mf_field(kernels, "correlation"), count, "design"), count, mf_int_field(kernels, "stretch") != 0};
  const size_t labellings = (size_t)Rf_asInteger(permutations) + 1;
  const mf_matrix statistics = {MF_NEW(double, labellings *count), labellings, count};
  GetRNGstate();
  mf_permutation_statistics(pooled, as_units(x), &exchanges, bank, as_run(run), statistics);
  PutRNGstate();
  return fuse(statistics, pooled.rows);
}

SEXP C_multiplier_replicates(SEXP x, SEXP kernel, SEXP count, SEXP run) {
  const mf_sample pooled = as_sample(x);
  const mf_matrix contrasts = mf_as_matrix(mf_field(kernel, "contrasts"), "design");
  const mf_centred_kernel centred = {
      .x = pooled,
      .units = as_units(x),
      .cells = mf_as_ints(mf_field(kernel, "cells"), pooled.rows, "design"),
      .contrasts = contrasts.values,
      .centres = mf_as_doubles(mf_field(kernel, "centres"), pooled.rows * contrasts.cols, "design"),
      .cell_count = contrasts.cols,
      .family = as_family(mf_int_field(kernel, "family")),
      .rate = mf_number_field(kernel, "rate")};
  SEXP replicates = PROTECT(Rf_allocVector(REALSXP, Rf_asInteger(count)));
  GetRNGstate();
  mf_multiplier_replicates(&centred, as_run(run), length_of(replicates), REAL(replicates));
  PutRNGstate();
  UNPROTECT(1);
  return replicates;
}

SEXP C_fuse_statistics(SEXP statistics, SEXP rows) {
  SEXP result = fuse(mf_as_matrix(PROTECT(Rf_duplicate(statistics)), "data"), (size_t)Rf_asInteger(rows));
  UNPROTECT(1);
  return result;
}
