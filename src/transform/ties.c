#include "transform/ties.h"

#include "base/progress.h"
#include "base/random.h"
#include "base/threads.h"
#include "base/workspace.h"

#include <Rmath.h>
#include <math.h>
#include <string.h>

enum { BLOCK = 256 };

/* A slice narrower than this belongs to a value that does not tie, or that the sample never had. */
static const double narrowest = 1e-7;

/* A block of rows, column after column. */
typedef struct {
  const mf_ties *ties;
  mf_curve *to_scores;
  double *low, *high, *scores;
  size_t count;
} block;

static block new_block(const mf_ties *ties) {
  const size_t size = ties->cols * BLOCK;
  const block rows = {
      ties, MF_NEW(mf_curve, ties->cols), MF_NEW(double, size), MF_NEW(double, size), MF_NEW(double, size), 0};
  for (size_t k = 0; k < ties->cols; k++) rows.to_scores[k] = mf_margin_curve(ties->margins[k], true);
  return rows;
}

static void find_slices(block *rows, size_t first) {
  mf_poll_interrupt();
  const size_t count = rows->count = mf_min_size(BLOCK, rows->ties->rows - first);
  for (size_t k = 0; k < rows->ties->cols; k++) {
    const mf_rule *rule = rows->ties->rules + k;
    const double *values = rows->ties->values[k] + first;
    double *low = rows->low + k * BLOCK, *high = rows->high + k * BLOCK;
    for (size_t i = 0; i < count; i++) {
      const mf_value_cell cell = mf_cell_of_value(rule, values[i]);
      low[i] = cell.low, high[i] = cell.high;
    }
    mf_run_curve(low, low, count, rows->to_scores + k, NULL);
    mf_run_curve(high, high, count, rows->to_scores + k, NULL);
    /* A cell at a bound holds the whole tail. */
    for (size_t i = 0; i < count; i++) {
      const bool tied = high[i] - low[i] > narrowest;
      if (tied && values[i] == -rule->lower.bound && low[i] > -MF_FAR_SCORE) low[i] = -MF_FAR_SCORE;
      if (tied && values[i] == rule->upper.bound && high[i] < MF_FAR_SCORE) high[i] = MF_FAR_SCORE;
    }
  }
}

/* Working in the lower tail keeps the digits. */
static double slice_mean(double low, double high) {
  if (low + high > 0) return -slice_mean(-high, -low);
  const double within = high - low < 0.01 ? 0 : mf_share_of_score(high) - mf_share_of_score(low);
  return within > 0 ? M_1_SQRT_2PI * (exp(-low * low / 2) - exp(-high * high / 2)) / within : (low + high) / 2;
}

static double slice_median(double low, double high) {
  if (low + high > 0) return -slice_median(-high, -low);
  return fmin(fmax(Rf_qnorm5((mf_share_of_score(low) + mf_share_of_score(high)) / 2, 0, 1, 1, 0), low), high);
}

/* A column has few distinct slices, so answers are remembered by the slice's place. */
static void summarise_slices(block *rows, double (*summary)(double, double)) {
  enum { SLOTS = 128 };
  struct {
    double low, high, answer;
  } known[SLOTS] = {{0}};
  for (size_t k = 0; k < rows->ties->cols; k++) {
    for (size_t i = k * BLOCK; i < k * BLOCK + rows->count; i++) {
      const double low = rows->low[i], high = rows->high[i];
      rows->scores[i] = low;
      if (!(high - low > narrowest)) continue;
      const size_t slot = fabs(low) < 6 ? (size_t)(low * (SLOTS / 12.5) + SLOTS / 2.0) : 0;
      if (known[slot].low != low || known[slot].high != high)
        known[slot].low = low, known[slot].high = high, known[slot].answer = summary(low, high);
      rows->scores[i] = known[slot].answer;
    }
  }
}

void mf_score_slices(double *low, double *high, double *means, const mf_ties *ties) {
  block rows = new_block(ties);
  for (size_t first = 0; first < ties->rows; first += BLOCK) {
    find_slices(&rows, first);
    summarise_slices(&rows, slice_mean);
    for (size_t k = 0, size = rows.count * sizeof(double); k < ties->cols; k++) {
      memcpy(low + k * ties->rows + first, rows.low + k * BLOCK, size);
      memcpy(high + k * ties->rows + first, rows.high + k * BLOCK, size);
      memcpy(means + k * ties->rows + first, rows.scores + k * BLOCK, size);
    }
  }
}

/* The normal distribution function as a curve, right to about three digits and several times quicker than erfc(). */
static mf_margin normal_shares(void) {
  enum { EACH_WAY = 15, KNOTS = 2 * EACH_WAY + 1 };
  const mf_knots knots = {MF_NEW(double, KNOTS), MF_NEW(double, KNOTS), KNOTS};
  for (int k = 0; k < KNOTS; k++) {
    const double even = (double)(k - EACH_WAY) / EACH_WAY;
    knots.from[k] = even * (3 + 3 * even * even), knots.to[k] = mf_share_of_score(knots.from[k]);
  }
  return (mf_margin){knots, 1e-9};
}

/* Redraws column `k` given the others. `normal` leads to shares and back. Returns the mean width of its slices. */
static double redraw_column(block *rows, size_t k, const mf_curve normal[2]) {
  const size_t count = rows->count, cols = rows->ties->cols;
  const double *low = rows->low + k * BLOCK, *high = rows->high + k * BLOCK, *precision = rows->ties->precision;
  double means[BLOCK] = {0}, from[BLOCK], to[BLOCK], widths = 0, *scores = rows->scores + k * BLOCK;
  for (size_t i = 0; i < count; i++) widths += high[i] - low[i];
  if (!(widths > 0)) return 0;
  const double own = precision ? precision[k * (cols + 1)] : 1, per_sd = sqrt(own), sd = 1 / per_sd;
  for (size_t j = 0; precision && j < cols; j++) {
    const double slope = j == k ? 0 : -precision[k * cols + j] / own, *other = rows->scores + j * BLOCK;
    MF_SIDE_BY_SIDE for (size_t i = 0; i < count; i++) means[i] += slope * other[i];
  }
  for (size_t i = 0; i < count; i++) from[i] = (low[i] - means[i]) * per_sd, to[i] = (high[i] - means[i]) * per_sd;
  mf_run_curve(from, from, count, normal, NULL);
  mf_run_curve(to, to, count, normal, NULL);
  for (size_t i = 0; i < count; i++) from[i] += low[i] < high[i] ? mf_uniform() * (to[i] - from[i]) : 0;
  mf_run_curve(from, from, count, normal + 1, NULL);
  for (size_t i = 0; i < count; i++) {
    const double drawn = means[i] + sd * from[i];
    scores[i] = drawn > high[i] ? high[i] : drawn > low[i] ? drawn : low[i];
  }
  return widths / (double)count;
}

/* Gibbs sampling, from the slices' means. Slices a score wide or less on average hide little of a column's variance, and
 * one sweep serves; wider ones lean on each other, and take three. */
static void draw_in_slices(block *rows, const mf_curve normal[2]) {
  summarise_slices(rows, slice_mean);
  size_t wide = 0;
  for (int sweep = 0; sweep < (rows->ties->precision && wide > 1 ? 3 : 1); sweep++) {
    for (size_t k = 0; k < rows->ties->cols; k++) wide += redraw_column(rows, k, normal) > 1;
  }
}

void mf_break_ties(double *const *places, const mf_ties *ties, bool random) {
  block rows = new_block(ties);
  const mf_margin shares = normal_shares();
  const mf_curve normal[] = {mf_margin_curve(shares, false), mf_margin_curve(shares, true)};
  mf_curve *to_values = MF_NEW(mf_curve, ties->cols);
  for (size_t k = 0; k < ties->cols; k++) to_values[k] = mf_margin_curve(ties->margins[k], false);
  for (size_t first = 0; first < ties->rows; first += BLOCK) {
    find_slices(&rows, first);
    if (random) {
      draw_in_slices(&rows, normal);
    } else {
      summarise_slices(&rows, slice_median);
    }
    for (size_t k = 0, at = 0; k < ties->cols; k++, at += BLOCK) {
      mf_run_curve(rows.scores + at, rows.scores + at, rows.count, to_values + k, NULL);
      for (size_t i = 0; i < rows.count; i++) {
        if (rows.high[at + i] - rows.low[at + i] > narrowest) places[k][first + i] = rows.scores[at + i];
      }
    }
  }
}
