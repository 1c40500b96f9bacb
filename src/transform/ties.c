#include "transform/ties.h"

#include "base/progress.h"
#include "base/random.h"
#include "base/threads.h"
#include "transform/distribution.h"

#include <Rmath.h>
#include <math.h>

/* Across a slice narrower than this the normal density is nearly flat, whatever the other columns say. */
static const double narrow = 0.05;

/* The quantile `share` of a standard normal between `low` and `high`. Working in the lower tail keeps its digits. */
static double confined_quantile(double low, double high, double share) {
  if (low + high > 0) return -confined_quantile(-high, -low, 1 - share);
  const double below = mf_share_of_score(low), within = mf_share_of_score(high) - below;
  return fmin(fmax(within > 0 ? Rf_qnorm5(below + share * within, 0, 1, 1, 0) : high, low), high);
}

static double confined_mean(double low, double high) {
  if (low + high > 0) return -confined_mean(-high, -low);
  const double within = high - low < narrow ? 0 : mf_share_of_score(high) - mf_share_of_score(low);
  return within > 0 ? M_1_SQRT_2PI * (exp(-low * low / 2) - exp(-high * high / 2)) / within : (low + high) / 2;
}

static double confined_median(double low, double high) { return low < high ? confined_quantile(low, high, 0.5) : low; }

/* A column has few distinct slices, so answers are remembered by the slice's place. */
static void summarise_slices(double *scores, mf_score_slices slices, double (*summary)(double, double)) {
  enum { SLOTS = 256 };
  struct {
    double low, high, answer;
  } known[SLOTS] = {{0}};
  for (size_t i = 0; i < slices.rows * slices.cols; i++) {
    const double low = slices.low[i], high = slices.high[i];
    scores[i] = low;
    if (i % (1 << 20) == 0) mf_poll_interrupt();
    if (!(low < high)) continue;
    const size_t slot = (size_t)(fmin(fmax(low, -8), 7.9) * (SLOTS / 16.0) + SLOTS / 2.0);
    if (known[slot].low != low || known[slot].high != high)
      known[slot].low = low, known[slot].high = high, known[slot].answer = summary(low, high);
    scores[i] = known[slot].answer;
  }
}

void mf_slice_means(double *scores, mf_score_slices slices) { summarise_slices(scores, slices, confined_mean); }
void mf_slice_medians(double *scores, mf_score_slices slices) { summarise_slices(scores, slices, confined_median); }

enum { BLOCK = 256 };

/* Redraws column `col` of `count` rows from `first`, given the others. Returns the mean width of their slices. */
static double redraw_column(double *scores, mf_score_slices slices, const double *precision, size_t col, size_t first,
                            size_t count) {
  const size_t start = col * slices.rows + first;
  const double *low = slices.low + start, *high = slices.high + start;
  double means[BLOCK] = {0}, widths = 0;
  for (size_t i = 0; i < count; i++) widths += high[i] - low[i];
  if (!(widths > 0)) return 0;
  const double own = precision ? precision[col * (slices.cols + 1)] : 1, per_sd = sqrt(own);
  for (size_t j = 0; precision && j < slices.cols; j++) {
    const double slope = j == col ? 0 : -precision[col * slices.cols + j] / own,
                 *other = scores + j * slices.rows + first;
    MF_SIDE_BY_SIDE for (size_t i = 0; i < count; i++) means[i] += slope * other[i];
  }
  for (size_t i = 0; i < count; i++) {
    if (!(low[i] < high[i])) continue;
    const double share = mf_uniform(), from = (low[i] - means[i]) * per_sd, to = (high[i] - means[i]) * per_sd;
    scores[start + i] = high[i] - low[i] < narrow ? low[i] + share * (high[i] - low[i])
                                                  : means[i] + confined_quantile(from, to, share) / per_sd;
  }
  return widths / (double)count;
}

/* The chain starts from the slices' means. Slices a score wide or less on average hide little of a column's variance,
 * and one sweep serves; wider ones lean on each other, and take three. */
void mf_draw_in_slices(double *scores, mf_score_slices slices, const double *precision) {
  mf_slice_means(scores, slices);
  for (size_t first = 0; first < slices.rows; first += BLOCK) {
    const size_t count = mf_min_size(BLOCK, slices.rows - first);
    size_t wide = 0;
    for (int sweep = 0; sweep < (precision && wide > 1 ? 3 : 1); sweep++) {
      for (size_t col = 0; col < slices.cols; col++)
        wide += redraw_column(scores, slices, precision, col, first, count) > 1;
    }
    mf_poll_interrupt();
  }
}
