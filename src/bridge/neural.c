#include "bridge/neural.h"

#include "base/workspace.h"

#include <string.h>

_Static_assert(sizeof(int) == sizeof(float), "saved networks keep floats in R's integers");

SEXP mf_new_saved_network(const float *saved, size_t size) {
  SEXP bits = Rf_allocVector(INTSXP, (R_xlen_t)size);
  memcpy(INTEGER(bits), saved, size * sizeof(float));
  return bits;
}

static mf_shape as_shape(SEXP widths) {
  mf_require(TYPEOF(widths) == INTSXP && XLENGTH(widths) >= 2, "widths");
  const mf_shape shape = {(size_t)XLENGTH(widths) - 1, INTEGER(widths)};
  for (size_t l = 0; l <= shape.depth; l++) mf_require(shape.widths[l] > 0, "widths");
  return shape;
}

mf_network_list mf_as_network_list(SEXP networks, SEXP widths) {
  const mf_shape shape = as_shape(widths);
  size_t size = 0;
  for (size_t l = 0; l < shape.depth; l++) size += ((size_t)shape.widths[l] + 1) * (size_t)shape.widths[l + 1];
  mf_require(TYPEOF(networks) == VECSXP && XLENGTH(networks) > 0, "networks");
  for (R_xlen_t k = 0; k < XLENGTH(networks); k++) mf_as_ints(VECTOR_ELT(networks, k), size, "networks");
  return (mf_network_list){mf_new_mlp(shape), networks, MF_NEW(float, size)};
}

void mf_load_from_list(mf_network_list *list, size_t index) {
  SEXP bits = VECTOR_ELT(list->networks, (R_xlen_t)index);
  memcpy(list->saved, INTEGER(bits), (size_t)XLENGTH(bits) * sizeof(float));
  mf_load_mlp(&list->network, list->saved);
}

mf_training mf_as_training(SEXP settings) {
  SEXP leads = mf_field(settings, "initial_directions");
  return (mf_training){.shape = as_shape(mf_field(settings, "widths")),
                       .leads = Rf_isNull(leads) ? (mf_matrix){0} : mf_as_matrix(leads, "leads"),
                       .batch = (size_t)mf_int_field(settings, "batch_size"),
                       .rate = mf_number_field(settings, "learning_rate"),
                       .sparsity = mf_number_field(settings, "sparsity"),
                       .optimiser = (mf_optimiser_kind)mf_int_field(settings, "optimiser"),
                       .random_output = mf_int_field(settings, "random_output")};
}

mf_points mf_as_points(SEXP sample) {
  return mf_narrow_points(mf_as_sample(mf_field(sample, "points"), mf_field(sample, "weights")));
}

SEXP mf_points_matrix(const mf_points *points) {
  SEXP x = mf_new_matrix(points->rows, points->width);
  mf_widen_points(points, (mf_matrix){REAL(x), points->rows, points->width});
  return x;
}

static void add_share(mf_points *total, const mf_points *part, float share) {
  for (size_t i = 0; i < total->rows; i++) {
    for (size_t j = 0; j < total->width; j++) mf_row(total, i)[j] += share * mf_row(part, i)[j];
  }
}

/* The networks' mean output at each point and, if asked for, its gradient. */
SEXP C_evaluate_networks(SEXP networks, SEXP widths, SEXP points, SEXP with_slopes, SEXP threads) {
  mf_network_list list = mf_as_network_list(networks, widths);
  const mf_mlp *network = &list.network;
  const mf_points x = mf_narrow_points(mf_as_sample(points, R_NilValue));
  const bool sloped = Rf_asLogical(with_slopes);
  mf_require(x.width == network->inputs && (!sloped || network->outputs == 1), "widths");
  const mf_pass *passes = mf_new_passes(network, Rf_asInteger(threads));
  const size_t count = (size_t)XLENGTH(networks), slope_rows = sloped ? x.rows : 0;
  mf_points outputs = mf_new_points(x.rows, network->outputs), mean_output = mf_new_points(x.rows, network->outputs);
  mf_points slopes = mf_new_points(slope_rows, x.width), mean_slope = mf_new_points(slope_rows, x.width);
  for (size_t k = 0; k < count; k++) {
    mf_load_from_list(&list, k);
    mf_evaluate_mlp(network, passes, Rf_asInteger(threads), &x, &outputs, sloped ? &slopes : NULL);
    add_share(&mean_output, &outputs, 1 / (float)count);
    add_share(&mean_slope, &slopes, 1 / (float)count);
  }
  SEXP result = PROTECT(Rf_mkNamed(VECSXP, (const char *[]){"output", "slope", ""}));
  SET_VECTOR_ELT(result, 0, mf_points_matrix(&mean_output));
  SET_VECTOR_ELT(result, 1, mf_points_matrix(&mean_slope));
  UNPROTECT(1);
  return result;
}

/* For checking derivatives: the loss and its gradient on one batch, a list of matrices in the order of mf_side; or,
 * when `settings` names no loss, a regression's inputs and targets. `network` holds saved parameters as doubles. */
SEXP C_loss_gradient(SEXP network, SEXP settings, SEXP samples, SEXP threads) {
  const mf_training training = mf_as_training(settings);
  const bool regression = Rf_isNull(mf_field(settings, "loss"));
  const size_t count = (size_t)XLENGTH(samples);
  GetRNGstate();
  mf_trainer trainer = mf_new_trainer(&training, regression ? 1 : count, Rf_asInteger(threads));
  PutRNGstate();
  const size_t size = mf_saved_mlp_size(&trainer.network);
  const double *values = mf_as_doubles(network, size, "network");
  float *saved = MF_NEW(float, size);
  for (size_t k = 0; k < size; k++) saved[k] = (float)values[k];
  mf_load_mlp(&trainer.network, saved);
  mf_find_usual_units(&trainer.network, trainer.passes);

  int *rows = MF_NEW(int, training.batch);
  for (size_t i = 0; i < training.batch; i++) rows[i] = (int)i;
  mf_points *points = MF_NEW(mf_points, 3);
  for (size_t side = 0; side < count; side++) {
    points[side] = mf_narrow_points(mf_as_sample(VECTOR_ELT(samples, (R_xlen_t)side), R_NilValue));
  }
  const double loss =
      regression ? mf_regression_gradient(&trainer, points, points + 1, rows)
                 : mf_contrast_gradient(&trainer, &(mf_contrast){.loss = (mf_loss)mf_int_field(settings, "loss"),
                                                                 .penalty = mf_number_field(settings, "penalty"),
                                                                 .points = {points, points + 1, points + 2},
                                                                 .rows = {rows, rows, rows}});
  mf_save_mlp(&trainer.network, trainer.sum.gradient, saved);
  SEXP result = PROTECT(Rf_allocVector(REALSXP, (R_xlen_t)size + 1));
  REAL(result)[0] = loss;
  for (size_t k = 0; k < size; k++) REAL(result)[k + 1] = (double)saved[k];
  UNPROTECT(1);
  return result;
}
