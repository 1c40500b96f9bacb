#include "cloud/gaussian.h"

#include "base/linalg.h"
#include "base/workspace.h"

#include <math.h>

/* The weight on the identity that minimises the squared error of a correlation matrix (Schafer and Strimmer, 2005),
 * faded out as the rows grow from one to four times the columns. */
static double shrinkage(const double *correlation, size_t cols, double size) {
  const double scarcity = fmin((4 - size / (double)cols) / 3, 1);
  if (cols < 2 || scarcity <= 0) return 0;
  double noise = 0, signal = 0;
  for (size_t i = 0; i < cols * cols; i++) {
    const double square = correlation[i] * correlation[i];
    if (i % (cols + 1) != 0) noise += (1 - square) * (1 - square) / fmax(size - 1, 1), signal += square;
  }
  return scarcity * (noise < signal ? fmax(noise / signal, 0.01) : 1);
}

/* Whether two estimates of one correlation differ by more than the largest of so many would by chance. */
static bool stands_out(double first, double second, size_t cols, double noise) {
  const double mean = (first + second) / 2;
  return fabs(first - second) > (1 - mean * mean) * sqrt(noise) * (0.2 + 2 * sqrt(log((double)cols)));
}

/* Sets the roots from the standard deviations and correlations, with no eigenvalue of those below `least`, and returns
 * the smallest as it was. Factorising the correlations keeps columns in very different units accurate. */
static double factorise(mf_gaussian *fit, double least) {
  const size_t cols = fit->cols;
  const mf_eigen eigen = mf_eigen_of(cols, fit->correlation);
  fit->root = MF_NEW(double, cols *cols), fit->inverse_root = MF_NEW(double, cols *cols);
  for (size_t k = 0; k < cols; k++) {
    const double length = sqrt(fmax(eigen.values[k], least));
    for (size_t j = 0; j < cols; j++) {
      fit->root[j * cols + k] = eigen.vectors[k * cols + j] * length * fit->sd[j];
      fit->inverse_root[k * cols + j] = eigen.vectors[k * cols + j] / length / fit->sd[j];
    }
  }
  return eigen.values[0];
}

mf_gaussian mf_fit_gaussian(const mf_moments *moments, bool shrink) {
  const double least_eigenvalue = 1e-13, least_relative_sd = 1e-12, least_sd = 1e-100;
  const size_t cols = moments->cols;
  mf_gaussian fit = {.mean = moments->mean, .sd = MF_NEW(double, cols), .size = moments->size, .cols = cols};
  double *correlation = fit.correlation = MF_NEW(double, cols *cols);
  for (size_t j = 0; j < cols; j++) {
    const double sd = sqrt(fmax(moments->covariance[j * (cols + 1)], 0));
    fit.sd[j] = fmax(sd, least_relative_sd * fabs(fit.mean[j]));
    if (fit.sd[j] < least_sd) fit.sd[j] = least_relative_sd;
    fit.flat |= sd < fit.sd[j];
  }
  for (size_t i = 0; i < cols * cols; i++) {
    correlation[i] = i % (cols + 1) == 0 ? 1 : moments->covariance[i] / fit.sd[i / cols] / fit.sd[i % cols];
  }
  const double weight = shrink ? shrinkage(correlation, cols, fit.size) : 0;
  fit.shrunk = weight > 0;
  for (size_t i = 0; fit.shrunk && i < cols * cols; i++) {
    if (i % (cols + 1) != 0 && !stands_out(correlation[i], 0, cols, 1 / fit.size)) correlation[i] *= 1 - weight;
  }
  /* Shrinking every entry would leave no eigenvalue below the weight. Sparing some may, and half as low is allowed. */
  fit.flat |= factorise(&fit, fmax(weight / 2, least_eigenvalue)) < least_eigenvalue && !fit.shrunk;
  return fit;
}

mf_gaussian mf_gaussian_of(const mf_cloud *cloud, const mf_team *team) {
  mf_moments moments = mf_new_moments(cloud->cols);
  mf_measure(&moments, cloud, team);
  return mf_fit_gaussian(&moments, true);
}

/* A copy of `matrix` whose column j is multiplied by factors[j]. */
static double *scale_columns(size_t cols, const double *matrix, const double *factors) {
  double *scaled = MF_NEW(double, cols *cols);
  for (size_t i = 0; i < cols * cols; i++) scaled[i] = matrix[i] * factors[i / cols];
  return scaled;
}

/* A column far narrower than the widest is moved as if it were this share as wide: that hardly changes the map, and
 * keeps it above the rounding of the singular values. */
static const double narrowest_column = 1e-4;

/* The root in the units of `metric`. */
static const double *measured_root(const double *root, const mf_gaussian *gaussian, mf_metric metric,
                                   double narrowest) {
  const size_t cols = gaussian->cols;
  double widest = 0, *factors = MF_NEW(double, cols);
  for (size_t j = 0; j < cols; j++) {
    factors[j] = metric.lengths ? metric.lengths[j] : 1;
    widest = fmax(widest, factors[j] * gaussian->sd[j]);
  }
  for (size_t j = 0; j < cols; j++) factors[j] = fmax(factors[j] / widest, narrowest / gaussian->sd[j]);
  root = scale_columns(cols, root, factors);
  return metric.mixing ? mf_multiply(cols, root, MF_AS_IS, metric.mixing, MF_AS_IS) : root;
}

/* Between two samples of one law, the log ratios of variance along their common axes fill an interval of half-width
 * 2 sqrt(cols * noise) (Wachter, 1980). Ratios inside it are shrunk by the James-Stein rule, but never to less movement
 * than the noise in the mean causes anyway, so nothing is shrunk in four dimensions or fewer. */
static void shrink_ratios(double *ratios, size_t cols, double noise) {
  const double variance = (double)(cols - 1) * noise, edge = 2.2 * sqrt((double)cols * noise);
  double observed = 0, expected = 0;
  for (size_t k = 0; k < cols; k++) {
    const double gap = 2 * log(ratios[k]);
    if (fabs(gap) < edge) observed += gap * gap, expected += variance;
  }
  const double kept = 1 - (1 - 4 / (double)cols) * (expected < observed ? expected / observed : 1);
  for (size_t k = 0; k < cols; k++) {
    if (fabs(2 * log(ratios[k])) < edge) ratios[k] = pow(ratios[k], kept);
  }
}

/* `from`, with those correlations of `to` that differ beyond doubt. */
static mf_gaussian with_clear_changes(mf_gaussian from, const mf_gaussian *to, double noise) {
  const size_t cols = to->cols;
  const double *before = from.correlation, least_eigenvalue = 1e-4;
  bool any = false;
  from.correlation = MF_NEW(double, cols *cols);
  for (size_t i = 0; i < cols * cols; i++) {
    const bool changed = stands_out(before[i], to->correlation[i], cols, noise);
    from.correlation[i] = changed ? to->correlation[i] : before[i];
    any |= changed;
  }
  if (any) factorise(&from, least_eigenvalue);
  return from;
}

/* A root with the standard deviations of `to`, and correlations that depart from those of `source` only on evidence:
 * first in single entries, and then along any axis. */
static const double *denoised_root(const mf_gaussian *source, const mf_gaussian *to) {
  const size_t cols = to->cols;
  if (cols <= 4) return to->root;
  const double noise = 1 / source->size + 1 / to->size;
  const mf_gaussian from = with_clear_changes(*source, to, noise);
  double *factors = MF_NEW(double, cols);
  for (size_t j = 0; j < cols; j++) factors[j] = from.sd[j] / to->sd[j];
  const double *relative =
      mf_multiply(cols, scale_columns(cols, to->root, factors), MF_AS_IS, from.inverse_root, MF_AS_IS);
  const mf_svd axes = mf_svd_of(cols, relative);
  shrink_ratios(axes.values, cols, noise);
  for (size_t i = 0; i < cols * cols; i++) axes.right[i] *= axes.values[i % cols];
  const double *root = mf_multiply(cols, axes.right, MF_AS_IS, from.root, MF_AS_IS);
  for (size_t j = 0; j < cols; j++) factors[j] = to->sd[j] / sqrt(mf_dot(cols, root + j * cols, root + j * cols));
  return scale_columns(cols, root, factors);
}

/* Whitening, any rotation and colouring match the covariances; the cheapest rotation is a polar factor. */
mf_affine mf_gaussian_map(const mf_gaussian *from, mf_metric from_metric, const mf_gaussian *to, mf_metric to_metric) {
  const size_t cols = to->cols;
  const double *root = denoised_root(from, to);
  const mf_svd overlap =
      mf_svd_of(cols, mf_multiply(cols, measured_root(from->root, from, from_metric, narrowest_column), MF_AS_IS,
                                  measured_root(root, to, to_metric, narrowest_column), MF_TRANSPOSED));
  const double *rotation = mf_multiply(cols, overlap.left, MF_AS_IS, overlap.right, MF_AS_IS);
  const double *turned = mf_multiply(cols, from->inverse_root, MF_AS_IS, rotation, MF_AS_IS);
  return mf_affine_sending(cols, mf_multiply(cols, turned, MF_AS_IS, root, MF_AS_IS), from->mean, to->mean);
}

static void rotate(mf_gaussian *gaussian, const double *axes, bool by_rows) {
  const size_t cols = gaussian->cols;
  gaussian->root = mf_multiply(cols, axes, by_rows ? MF_AS_IS : MF_TRANSPOSED, gaussian->root, MF_AS_IS);
  gaussian->inverse_root =
      mf_multiply(cols, gaussian->inverse_root, MF_AS_IS, axes, by_rows ? MF_TRANSPOSED : MF_AS_IS);
}

void mf_align_with_axes(mf_gaussian *gaussian, mf_metric metric) {
  rotate(gaussian, mf_svd_of(gaussian->cols, measured_root(gaussian->root, gaussian, metric, narrowest_column)).left,
         false);
}

/* Noise lengthens an axis by up to the edge of Marchenko and Pastur's law, which is sqrt(2 cols) standard errors of a
 * variance. In 16 columns a test of shape begins to see that. */
size_t mf_count_sure_axes(const mf_gaussian *aligned) {
  const size_t cols = aligned->cols, few = 16;
  const double edge = 1 + 1.1 * sqrt((double)cols / aligned->size);
  size_t count = 0;
  for (; cols > few && count < cols; count++) {
    double squares = 0;
    for (size_t j = 0; j < cols; j++) squares += pow(aligned->root[j * cols + count] / aligned->sd[j], 2);
    if (squares < edge * edge) return count;
  }
  return cols;
}

const double *mf_balance(mf_gaussian *from, mf_gaussian *to, double narrowest) {
  const size_t cols = to->cols;
  const mf_svd overlap =
      mf_svd_of(cols, mf_multiply(cols, measured_root(from->root, from, MF_PLAIN_METRIC, narrowest), MF_AS_IS,
                                  measured_root(to->root, to, MF_PLAIN_METRIC, narrowest), MF_TRANSPOSED));
  rotate(from, overlap.left, false);
  rotate(to, overlap.right, true);
  double total = 0;
  for (size_t k = 0; k < cols; k++) total += overlap.values[k];
  for (size_t k = 0; k < cols; k++) {
    const double least = 1e-12, sd = sqrt(overlap.values[k] = fmax(overlap.values[k] / total, least));
    for (size_t j = 0; j < cols; j++) {
      from->root[j * cols + k] /= sd, to->root[j * cols + k] /= sd;
      from->inverse_root[k * cols + j] *= sd, to->inverse_root[k * cols + j] *= sd;
    }
  }
  return overlap.values;
}

/* A column of the inverse root, times the standard deviations, lies along an eigenvector of the correlations. */
mf_affine mf_least_whitening(const mf_gaussian *gaussian) {
  const size_t cols = gaussian->cols;
  double *axes = MF_NEW(double, cols *cols);
  for (size_t i = 0; i < cols * cols; i++) axes[i] = gaussian->inverse_root[i] * gaussian->sd[i % cols];
  for (size_t k = 0; k < cols; k++) mf_normalise(cols, axes + k * cols);
  double *matrix = mf_multiply(cols, gaussian->inverse_root, MF_AS_IS, axes, MF_TRANSPOSED);
  return mf_affine_sending(cols, matrix, gaussian->mean, NULL);
}

mf_affine mf_affine_sending(size_t cols, double *matrix, const double *from, const double *to) {
  const mf_affine affine = {matrix, MF_NEW(double, cols)};
  for (size_t k = 0; k < cols; k++) {
    affine.offset[k] = (to ? to[k] : 0) - (from ? mf_dot(cols, from, matrix + k * cols) : 0);
  }
  return affine;
}

mf_affine mf_whitening(const mf_gaussian *gaussian) {
  return mf_affine_sending(gaussian->cols, gaussian->inverse_root, gaussian->mean, NULL);
}

mf_affine mf_colouring(const mf_gaussian *gaussian) {
  return mf_affine_sending(gaussian->cols, gaussian->root, NULL, gaussian->mean);
}

mf_affine mf_compose(size_t cols, mf_affine first, mf_affine second) {
  const mf_affine both = {mf_multiply(cols, first.matrix, MF_AS_IS, second.matrix, MF_AS_IS), MF_NEW(double, cols)};
  for (size_t k = 0; k < cols; k++)
    both.offset[k] = mf_dot(cols, first.offset, second.matrix + k * cols) + second.offset[k];
  return both;
}
