#include "neural/ratio.h"
#include "base/workspace.h"
#include "bridge/neural.h"
#include "neural/logistic.h"

#include <string.h>

static SEXP pack_networks(const mf_mlp *networks, size_t count) {
  SEXP list = PROTECT(Rf_allocVector(VECSXP, (R_xlen_t)count));
  for (size_t k = 0; k < count; k++) SET_VECTOR_ELT(list, (R_xlen_t)k, mf_pack_network(&networks[k]));
  UNPROTECT(1);
  return list;
}

/* Each sample is a list of `points`, `weights` and `offsets`. Returns NULL if training diverged. */
SEXP C_fit_ratio(SEXP denominator, SEXP numerator, SEXP settings, SEXP threads, SEXP listener) {
  const mf_matrix offsets = mf_as_matrix(mf_field(denominator, "offsets"), "offsets");
  const mf_ratio_problem problem = {.points = {mf_as_points(denominator), mf_as_points(numerator)},
                                    .offsets = {offsets, mf_as_matrix(mf_field(numerator, "offsets"), "offsets")},
                                    .training = mf_as_training(settings),
                                    .loss = (mf_loss)mf_int_field(settings, "loss"),
                                    .penalty = mf_number_field(settings, "penalty"),
                                    .folds = offsets.cols,
                                    .max_updates = (size_t)mf_int_field(settings, "max_updates"),
                                    .threads = Rf_asInteger(threads)};
  mf_progress progress = mf_as_progress(listener);
  GetRNGstate();
  const mf_ratio_fit fit = mf_fit_ratio(&problem, &progress);
  PutRNGstate();
  if (fit.diverged) return R_NilValue;

  const char *names[] = {"networks", "denominator", "numerator", "updates", "training", "held_out", "best", ""};
  SEXP result = PROTECT(Rf_mkNamed(VECSXP, names));
  SET_VECTOR_ELT(result, 0, pack_networks(fit.networks, problem.folds));
  SET_VECTOR_ELT(result, 1, mf_new_doubles(fit.held_out[MF_DENOMINATOR], problem.points[MF_DENOMINATOR].rows));
  SET_VECTOR_ELT(result, 2, mf_new_doubles(fit.held_out[MF_NUMERATOR], problem.points[MF_NUMERATOR].rows));
  SET_VECTOR_ELT(result, 3, mf_new_doubles(fit.updates, fit.checks));
  SET_VECTOR_ELT(result, 4, mf_new_doubles(fit.training_loss, fit.checks));
  SET_VECTOR_ELT(result, 5, mf_new_doubles(fit.held_out_loss, fit.checks));
  SET_VECTOR_ELT(result, 6, Rf_ScalarInteger((int)fit.best + 1));
  UNPROTECT(1);
  return result;
}

/* `data` and `terms` are as in R/ratio-logistic.R. The information gets `crossed` rows. */
SEXP C_logistic_sums(SEXP data, SEXP terms, SEXP index, SEXP coefficients, SEXP crossed) {
  const mf_matrix points = mf_as_matrix(mf_field(data, "points"), "points");
  const size_t count = (size_t)Rf_nrows(index), chosen = (size_t)XLENGTH(coefficients);
  SEXP centres = mf_field(terms, "centres");
  const mf_logistic model = {.points = points,
                             .signed_weights = mf_as_doubles(mf_field(data, "weights"), points.rows, "weights"),
                             .coefficients = mf_as_doubles(coefficients, chosen, "coefficients"),
                             .centres = mf_as_doubles(centres, (size_t)XLENGTH(centres), "centres"),
                             .varied = mf_as_ints(mf_field(terms, "varied"), points.cols, "varied"),
                             .index = mf_as_ints(index, 2 * count, "index"),
                             .offset = mf_number_field(data, "offset"),
                             .bump_width = mf_number_field(terms, "bump_width"),
                             .centre_count = (size_t)XLENGTH(centres),
                             .terms = count,
                             .chosen = chosen};
  const size_t rows = (size_t)Rf_asInteger(crossed);
  for (size_t k = 0; k < 2 * count; k++) mf_require((size_t)model.index[k] - 1 < mf_basis_size(&model), "index");
  mf_logistic_sums sums = {
      0, MF_ZEROS(double, count), MF_ZEROS(double, count), {MF_ZEROS(double, rows *chosen), rows, chosen}};
  mf_sum_logistic(&model, &sums);

  SEXP result = PROTECT(Rf_mkNamed(VECSXP, (const char *[]){"likelihood", "gradient", "diagonal", "information", ""}));
  SET_VECTOR_ELT(result, 0, Rf_ScalarReal(sums.likelihood));
  SET_VECTOR_ELT(result, 1, mf_new_doubles(sums.gradient, count));
  SET_VECTOR_ELT(result, 2, mf_new_doubles(sums.diagonal, count));
  SEXP information = SET_VECTOR_ELT(result, 3, mf_new_matrix(rows, chosen));
  if (rows > 0) memcpy(REAL(information), sums.information.values, rows * chosen * sizeof(double));
  UNPROTECT(1);
  return result;
}
