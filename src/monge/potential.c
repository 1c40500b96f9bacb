#include "monge/potential.h"

#include "base/threads.h"
#include "base/workspace.h"
#include "monge/kernels.h"

#include <math.h>
#include <string.h>

mf_gradient mf_gradient_of(const mf_potential *potential, bool curvature) {
  const size_t cols = potential->cols, count = potential->count, entries = mf_packed(cols, 0);
  const mf_gradient gradient = {potential,
                                MF_NEW(double, cols *count),
                                MF_NEW(double, count),
                                MF_NEW(double, cols *count),
                                curvature ? MF_NEW(double, entries *count) : NULL,
                                MF_NEW(double, entries),
                                MF_ZEROS(double, cols)};
  for (size_t k = 0; k < count; k++) gradient.offsets[k] = potential->offsets[k] / potential->temperature;
  for (size_t i = 0; i < cols * count; i++) {
    gradient.coefficients[i] = potential->landmarks[i] / potential->temperature;
    gradient.by_column[i % cols * count + i / cols] = potential->landmarks[i];
  }
  for (size_t row = 0; row < cols; row++) {
    for (size_t col = 0; col <= row; col++) {
      const size_t entry = mf_packed(row, col);
      gradient.packed[entry] = potential->matrix[col * cols + row];
      for (size_t k = 0; curvature && k < count; k++)
        gradient.products[entry * count + k] =
            potential->landmarks[k * cols + row] * gradient.coefficients[k * cols + col];
    }
  }
  return gradient;
}

/* Tiles of scratch. The potential's value, gradient and Hessian are those at the point last evaluated. */
typedef struct {
  double *shares, *means, *slopes, *hessians;
  double *best, *way, *trial; /* for the inverse */
  double heights[MF_TILE];
} workings;

size_t mf_gradient_room(const mf_gradient *gradient) {
  const size_t cols = gradient->potential->cols;
  return MF_TILE * (gradient->potential->count + 5 * cols + mf_packed(cols, 0));
}

static workings workings_in(double *scratch, const mf_potential *potential) {
  const size_t area = potential->cols * MF_TILE;
  double *shares = scratch + 5 * area;
  return (workings){.means = scratch,
                    .slopes = scratch + area,
                    .best = scratch + 2 * area,
                    .way = scratch + 3 * area,
                    .trial = scratch + 4 * area,
                    .shares = shares,
                    .hessians = shares + potential->count * MF_TILE};
}

double mf_cost_of_gradient(const mf_gradient *gradient, bool inverse) {
  const size_t cols = gradient->potential->cols, typical_iterations = 15;
  const size_t each = 4 * cols + 30 + (gradient->products ? cols * cols : 0);
  return (double)(gradient->potential->count * each * (inverse ? typical_iterations : 1));
}

static void evaluate(workings *at, const double *points, const mf_gradient *gradient, bool with_heights) {
  const mf_potential *potential = gradient->potential;
  const size_t cols = potential->cols;
  mf_tiles()->combine(at->shares, points, cols, gradient->coefficients, gradient->offsets, potential->count);
  mf_monge()->softmax(at->shares, potential->count, with_heights ? at->heights : NULL);
  mf_tiles()->combine(at->means, at->shares, potential->count, gradient->by_column, gradient->zeros, cols);
  mf_tiles()->combine(at->slopes, points, cols, potential->matrix, gradient->zeros, cols);
  for (size_t i = 0; with_heights && i < MF_TILE; i++) {
    at->heights[i] *= potential->temperature;
    for (size_t j = i; j < cols * MF_TILE; j += MF_TILE) at->heights[i] += points[j] * at->slopes[j] / 2;
  }
  MF_SIDE_BY_SIDE for (size_t i = 0; i < cols * MF_TILE; i++) at->slopes[i] += at->means[i];
}

/* The Hessian is A plus the landmarks' covariance over t. It is factorised, and any `vectors` are divided by it. */
static void solve_hessians(const workings *at, const mf_gradient *gradient, double *vectors) {
  const size_t cols = gradient->potential->cols;
  const double per_temperature = 1 / gradient->potential->temperature;
  mf_tiles()->combine(at->hessians, at->shares, gradient->potential->count, gradient->products, gradient->packed,
                      mf_packed(cols, 0));
  double *entry = at->hessians;
  for (size_t row = 0; row < cols; row++) {
    for (size_t col = 0; col <= row; col++, entry += MF_TILE) {
      const double *a = at->means + row * MF_TILE, *b = at->means + col * MF_TILE;
      MF_SIDE_BY_SIDE for (size_t i = 0; i < MF_TILE; i++) entry[i] -= a[i] * b[i] * per_temperature;
    }
  }
  mf_monge()->solve(at->hessians, vectors, cols);
}

/* One row's search for the least of psi(u) - u' y. It tries best - length * way, down which the height first falls at
 * the rate `descent`. */
typedef struct {
  double height, descent, length;
  bool improved, finished;
} newton;

/* Keeps the trial if it is no higher, but for rounding. Otherwise the next is shorter, as a secant of the slopes says. */
static void judge_trial(newton *row, const workings *at, const double *wanted, size_t i, size_t area) {
  double height = at->heights[i], size = fabs(height), descent = 0;
  for (size_t j = i; j < area; j += MF_TILE) {
    height -= at->trial[j] * wanted[j], size += fabs(at->trial[j] * wanted[j]);
    descent += (at->slopes[j] -= wanted[j]) * at->way[j];
  }
  row->improved = !row->finished && height <= row->height + 1e-14 * size;
  if (row->improved) {
    row->height = height;
  } else if (!row->finished) {
    row->length *= fmin(fmax(row->descent / (row->descent - descent), 0.1), 0.6);
  }
}

/* Newton's method squares the error, so after a step of 1e-7 only rounding is left. */
static void set_trial(newton *row, const workings *at, const double *residuals, size_t i, size_t area) {
  if (row->improved) {
    double size = 1;
    row->descent = 0, row->length = 1;
    for (size_t j = i; j < area; j += MF_TILE) {
      at->best[j] = at->trial[j], at->way[j] = at->slopes[j];
      row->descent += residuals[j] * at->way[j], size += 1e-12 * at->best[j] * at->best[j];
    }
    row->finished = !(row->descent > 1e-14 * size);
  }
  for (size_t j = i; j < area; j += MF_TILE) at->trial[j] = at->best[j] - row->length * at->way[j];
}

/* The affine maps make the identity a good start. Each row stops by itself, so its answer owes nothing to the others. */
static void invert(double *tile, workings *at, const mf_gradient *gradient) {
  enum { MOST_ITERATIONS = 200 };
  const size_t area = gradient->potential->cols * MF_TILE;
  double residuals[MF_MOST_POTENTIAL_COLS * MF_TILE];
  newton rows[MF_TILE];
  for (size_t i = 0; i < MF_TILE; i++) rows[i] = (newton){.height = INFINITY};
  memcpy(at->trial, tile, area * sizeof(double));
  memcpy(at->best, tile, area * sizeof(double));
  memset(at->way, 0, area * sizeof(double));
  for (size_t iteration = 0, finished = 0; finished < MF_TILE && iteration < MOST_ITERATIONS; iteration++) {
    bool any_improved = false;
    evaluate(at, at->trial, gradient, true);
    for (size_t i = 0; i < MF_TILE; i++) judge_trial(rows + i, at, tile, i, area), any_improved |= rows[i].improved;
    memcpy(residuals, at->slopes, area * sizeof(double));
    if (any_improved) solve_hessians(at, gradient, at->slopes);
    finished = 0;
    for (size_t i = 0; i < MF_TILE; i++) set_trial(rows + i, at, residuals, i, area), finished += rows[i].finished;
  }
  memcpy(tile, at->trial, area * sizeof(double));
}

void mf_follow_gradient(double *tile, const mf_gradient *gradient, bool inverse, double *scratch, double *logs) {
  const size_t cols = gradient->potential->cols;
  workings at = workings_in(scratch, gradient->potential);
  if (inverse) invert(tile, &at, gradient);
  if (!inverse || logs) evaluate(&at, tile, gradient, false);
  if (!inverse) memcpy(tile, at.slopes, cols * MF_TILE * sizeof(double));
  if (!logs) return;
  solve_hessians(&at, gradient, NULL);
  for (size_t j = 0; j < cols; j++) {
    for (size_t i = 0; i < MF_TILE; i++)
      logs[i] += (inverse ? -1 : 1) * log(at.hessians[mf_packed(j, j) * MF_TILE + i]);
  }
}
