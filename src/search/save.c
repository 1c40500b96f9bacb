#include "search/save.h"

#include "base/linalg.h"
#include "base/workspace.h"
#include "cloud/gaussian.h"

#include <math.h>
#include <string.h>

static void add_outer(size_t cols, double *matrix, double factor, const double *vector) {
  for (size_t k = 0; k < cols; k++) mf_add_multiple(cols, matrix + k * cols, factor * vector[k], vector);
}

/* Whitens the two clouds taken as one; `gap` is the difference of their means. */
static const double *pooled_whitening(const mf_moments *sides, const double *gap) {
  const size_t cols = sides->cols;
  const double total = sides[0].size + sides[1].size;
  const mf_moments pooled = {MF_ZEROS(double, cols), MF_ZEROS(double, cols *cols), total, cols, NULL};
  for (int side = 0; side < 2; side++) {
    mf_add_multiple(cols * cols, pooled.covariance, (sides[side].size - 1) / (total - 1), sides[side].covariance);
  }
  add_outer(cols, pooled.covariance, sides[0].size * sides[1].size / total / (total - 1), gap);
  return mf_fit_gaussian(&pooled, false).inverse_root;
}

void mf_save_direction(double *direction, const mf_moments sides[2], bool directional) {
  const size_t cols = sides->cols, area = cols * cols;
  double *gap = memcpy(MF_NEW(double, cols), sides[0].mean, cols * sizeof(double)), *white_gap = MF_NEW(double, cols);
  mf_add_multiple(cols, gap, -1, sides[1].mean);
  const double *whitening = pooled_whitening(sides, gap);
  for (size_t k = 0; k < cols; k++) white_gap[k] = mf_dot(cols, gap, whitening + k * cols);
  double *criterion = MF_ZEROS(double, area), between = 0;
  for (int side = 0; side < 2; side++) {
    const double *half = mf_multiply(cols, sides[side].covariance, MF_AS_IS, whitening, MF_AS_IS);
    double *second = mf_multiply(cols, whitening, MF_TRANSPOSED, half, MF_AS_IS);
    const double along_gap = sides[!side].size / (sides[0].size + sides[1].size); /* from the pooled mean to this one */
    if (directional) add_outer(cols, second, along_gap * along_gap, white_gap);
    for (size_t j = 0; !directional && j < cols; j++) second[j * (cols + 1)] -= 1;
    mf_add_multiple(area, criterion, 1, mf_multiply(cols, second, MF_AS_IS, second, MF_AS_IS));
    between += along_gap * along_gap / 2;
  }
  if (directional) add_outer(cols, criterion, 4 * between * between * mf_dot(cols, white_gap, white_gap), white_gap);
  const double *top = mf_eigen_of(cols, criterion).vectors + area - cols;
  for (size_t k = 0; k < cols; k++) mf_add_multiple(cols, direction, top[k], whitening + k * cols);
  /* An eigenvector's sign is LAPACK's whim, yet a map made from running sums on a grid shifts with it by up to a cell. */
  const double sign = copysign(1, direction[0]);
  for (size_t j = 0; j < cols; j++) direction[j] *= sign;
}
