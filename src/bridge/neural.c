#include "bridge/neural.h"

#include "base/workspace.h"

#include <string.h>

_Static_assert(sizeof(int) == sizeof(float), "saved networks keep floats in R's integers");

SEXP mf_new_saved_network(const float *saved, size_t size) {
  SEXP bits = Rf_allocVector(INTSXP, (R_xlen_t)size);
  memcpy(INTEGER(bits), saved, size * sizeof(float));
  return bits;
}

SEXP mf_pack_network(const mf_mlp *network) {
  float *saved = MF_NEW(float, mf_saved_mlp_size(network));
  mf_save_mlp(network, network->parameters.values, saved);
  return mf_new_saved_network(saved, mf_saved_mlp_size(network));
}

static bool halves(size_t large, size_t small) { return small == large || small == (large + 1) / 2; }

/* `widths` is a perceptron's, or for images a matrix with a column for each of the input and the layers' outputs, and
 * the rows below. The input's kind is 1 if the network is bounded. */
static mf_shape as_shape(SEXP widths) {
  enum { CHANNELS, PIXELS, LINES, KIND, FIELDS };
  const size_t fields = Rf_isMatrix(widths) ? FIELDS : 1, levels = (size_t)Rf_xlength(widths) / fields;
  const double largest_row = 1e7; /* far beyond any that R asks for, and too small for a size to overflow */
  const int *level = mf_as_ints(widths, levels * fields, "widths");
  mf_require(levels >= 2, "widths");
  mf_grid *grids = MF_NEW(mf_grid, levels);
  int *kinds = MF_NEW(int, levels);
  for (size_t l = 0; l < levels; l++, level += fields) {
    const int lines = fields > 1 ? level[LINES] : 1, pixels = fields > 1 ? level[PIXELS] : 1;
    kinds[l] = fields > 1 ? level[KIND] : MF_DENSE;
    mf_require(lines > 0 && pixels > 0 && level[CHANNELS] > 0 && kinds[l] >= 0 && kinds[l] < MF_KINDS &&
                   (double)lines * pixels * level[CHANNELS] <= largest_row,
               "widths");
    grids[l] = (mf_grid){(size_t)lines, (size_t)pixels, (size_t)level[CHANNELS]};
    if (l == 0 || kinds[l] == MF_DENSE) continue;
    const mf_grid large = grids[l - (kinds[l] == MF_CONVOLUTION)], small = grids[l - (kinds[l] == MF_UPSAMPLING)];
    mf_require(halves(large.lines, small.lines) && halves(large.pixels, small.pixels), "widths");
  }
  return (mf_shape){levels - 1, grids, kinds + 1, kinds[0] == 1};
}

/* Found before the network has any memory, so that a damaged shape cannot ask for more than its fit holds. */
static size_t saved_size(mf_shape shape) {
  mf_parameters unused = {0};
  size_t size = 0;
  for (size_t l = 0; l < shape.depth; l++) {
    const mf_layer layer = mf_layer_kinds[shape.kinds[l]].add(&unused, shape.grids[l], shape.grids[l + 1], false);
    size += mf_saved_size(&layer);
  }
  return size;
}

const float *mf_as_saved_network(SEXP bits, mf_shape shape) {
  const size_t size = saved_size(shape);
  const int *values = mf_as_ints(bits, size, "networks");
  return memcpy(MF_NEW(float, size), values, size * sizeof(float));
}

mf_network_list mf_as_network_list(SEXP networks, SEXP widths) {
  const mf_shape shape = as_shape(widths);
  mf_require(TYPEOF(networks) == VECSXP && XLENGTH(networks) > 0, "networks");
  mf_as_ints(VECTOR_ELT(networks, 0), saved_size(shape), "networks");
  return (mf_network_list){mf_new_mlp(shape), shape, networks};
}

void mf_load_from_list(mf_network_list *list, size_t index) {
  const void *mark = mf_mark();
  mf_load_mlp(&list->network, mf_as_saved_network(VECTOR_ELT(list->networks, (R_xlen_t)index), list->shape));
  mf_release(mark);
}

mf_training mf_as_training(SEXP settings) {
  SEXP directions = mf_field(settings, "initial_directions"), start = mf_field(settings, "start");
  const mf_shape shape = as_shape(mf_field(settings, "widths"));
  return (mf_training){.shape = shape,
                       .start = Rf_isNull(start) ? NULL : mf_as_saved_network(start, shape),
                       .initial_directions =
                           Rf_isNull(directions) ? (mf_matrix){0} : mf_as_matrix(directions, "directions"),
                       .batch = (size_t)mf_int_field(settings, "batch_size"),
                       .rate = mf_number_field(settings, "learning_rate"),
                       .sparsity = mf_number_field(settings, "sparsity"),
                       .optimiser = (mf_optimiser_kind)mf_int_field(settings, "optimiser"),
                       .random_output = mf_int_field(settings, "random_output")};
}

/* Many short calls can share one copy of large data: an integer matrix with the bits of a row of points in each
 * column. Entry j of row i is (x[i + rows * columns[j]] - centre) / scale. */
SEXP C_pack_points(SEXP x, SEXP columns, SEXP centre, SEXP scale) {
  const size_t width = (size_t)XLENGTH(columns), rows = (size_t)XLENGTH(x) / width, stride = mf_stride(width);
  const int *order = mf_as_ints(columns, width, "columns");
  const double *values = REAL_RO(x), shift = Rf_asReal(centre), unit = Rf_asReal(scale);
  SEXP packed = PROTECT(Rf_allocMatrix(INTSXP, (int)stride, (int)rows));
  float *band = mf_new_tile(MF_LANES, width);
  for (size_t top = 0; top < rows; top += MF_LANES) {
    const size_t count = mf_min_size(MF_LANES, rows - top);
    for (size_t j = 0; j < width; j++) {
      for (size_t i = 0; i < count; i++)
        band[i * stride + j] = (float)((values[(size_t)order[j] * rows + top + i] - shift) / unit);
    }
    memcpy(INTEGER(packed) + top * stride, band, count * stride * sizeof(float));
    mf_poll_interrupt();
  }
  UNPROTECT(1);
  return packed;
}

mf_points mf_as_points(SEXP sample) {
  SEXP packed = mf_field(sample, "packed"), weights = mf_field(sample, "weights");
  if (Rf_isNull(packed)) return mf_narrow_points(mf_as_sample(mf_field(sample, "points"), weights));
  mf_points points = {.rows = (size_t)Rf_ncols(packed), .width = (size_t)mf_int_field(sample, "width")};
  points.values = (float *)mf_as_ints(packed, points.rows * mf_stride(points.width), "data");
  points.weights = Rf_isNull(weights) ? NULL : mf_as_doubles(weights, points.rows, "weights");
  points.cumulative = mf_cumulative_weights(points.weights, points.rows);
  return points;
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

/* For checking derivatives: the loss and its gradient at `settings$start`, on one batch. That is a list of matrices in
 * the order of mf_side; or, when `settings` names no loss, a regression's inputs and targets. */
SEXP C_loss_gradient(SEXP settings, SEXP samples, SEXP threads) {
  const mf_training training = mf_as_training(settings);
  mf_points points[3] = {{0}};
  for (R_xlen_t side = 0; side < XLENGTH(samples); side++) {
    points[side] = mf_narrow_points(mf_as_sample(VECTOR_ELT(samples, side), R_NilValue));
  }
  mf_regression regression = {.inputs = points, .targets = points + 1};
  mf_contrast contrast = {.points = {points, points + 1}};
  mf_trainer trainer;
  if (Rf_isNull(mf_field(settings, "loss"))) {
    trainer = mf_new_regression_trainer(&training, &regression, Rf_asInteger(threads));
  } else {
    contrast.loss = (mf_loss)mf_int_field(settings, "loss");
    contrast.penalty = mf_number_field(settings, "penalty");
    trainer = mf_new_contrast_trainer(&training, &contrast, Rf_asInteger(threads));
    contrast.base = points[MF_BASE];
    for (size_t i = 0; i < training.batch; i++) contrast.drawn[0][i] = contrast.drawn[1][i] = (int)i;
  }
  mf_find_usual_units(&trainer.network, trainer.passes);
  SEXP result = PROTECT(Rf_mkNamed(VECSXP, (const char *[]){"loss", "gradient", ""}));
  SET_VECTOR_ELT(result, 0, Rf_ScalarReal(mf_batch_gradient(&trainer, 0)));
  trainer.network.parameters.values = trainer.gradient;
  SET_VECTOR_ELT(result, 1, mf_pack_network(&trainer.network));
  UNPROTECT(1);
  return result;
}
