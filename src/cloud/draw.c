#include "cloud/draw.h"

#include "base/progress.h"
#include "base/random.h"
#include "base/workspace.h"
#include "cloud/gaussian.h"

#include <Rmath.h>
#include <math.h>

void mf_draw_cloud(mf_cloud *cloud, size_t rows, double sd) {
  mf_resize_cloud(cloud, rows);
  for (size_t col = 0; col < cloud->cols; col++) {
    mf_poll_interrupt();
    for (size_t row = 0; row < rows; row++) *mf_cell(cloud, row, col) = sd * mf_normal();
  }
}

static size_t next_prime(size_t number) {
  for (size_t factor = 2, candidate = number + 1;; factor++) {
    if (factor * factor > candidate) return candidate;
    if (candidate % factor == 0) candidate++, factor = 1;
  }
}

/* One column of Halton's sequence, with each digit randomly permuted so that large bases do not march in step. */
static void scrambled_halton(double *shares, size_t rows, size_t base) {
  int *digits = mf_row_numbers(base);
  double unit = 1;
  shares[0] = 0;
  for (size_t filled = 1; filled < rows; filled *= base) {
    mf_shuffle(digits, base, base);
    unit /= (double)base;
    for (size_t digit = mf_min_size(base, mf_blocks(rows, filled)); digit-- > 0;) {
      for (size_t i = 0; i < filled && digit * filled + i < rows; i++)
        shares[digit * filled + i] = shares[i] + unit * digits[digit];
    }
  }
  const double within = unit * mf_uniform();
  for (size_t row = 0; row < rows; row++) shares[row] += within;
}

void mf_draw_even_cloud(mf_cloud *cloud, size_t rows, double sd, const mf_team *team) {
  const void *mark = mf_mark();
  const size_t cols = cloud->cols;
  mf_resize_cloud(cloud, rows);
  double *scores = MF_NEW(double, rows), *shares = MF_NEW(double, rows);
  for (size_t i = 0; i < rows; i++)
    scores[i] = 2 * i < rows ? Rf_qnorm5(((double)i + 0.5) / (double)rows, 0, 1, 1, 0) : -scores[rows - 1 - i];
  for (size_t col = 0, base = 2; col < cols; col++, base = next_prime(base)) {
    mf_poll_interrupt();
    scrambled_halton(shares, rows, base);
    for (size_t row = 0; row < rows; row++)
      *mf_cell(cloud, row, col) = scores[mf_min_size((size_t)(shares[row] * (double)rows), rows - 1)];
  }
  const mf_gaussian drawn = mf_gaussian_of(cloud, team);
  const mf_affine whitening = mf_least_whitening(&drawn);
  for (size_t i = 0; i < cols * cols; i++) whitening.matrix[i] *= sd;
  for (size_t j = 0; j < cols; j++) whitening.offset[j] *= sd;
  mf_make_move(cloud, mf_affine_move(whitening), team);
  mf_release(mark);
}

void mf_blur_cloud(mf_cloud *cloud, const double *sds) {
  for (size_t col = 0; col < cloud->cols; col++) {
    mf_poll_interrupt();
    for (size_t row = 0; row < cloud->rows; row++) *mf_cell(cloud, row, col) += sds[col] * mf_normal();
  }
}
