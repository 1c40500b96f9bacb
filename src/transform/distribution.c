#include "transform/distribution.h"

#include <Rmath.h>
#include <float.h>
#include <math.h>
#include <string.h>

double mf_share_of_score(double score) { return erfc(-score * M_SQRT1_2) / 2; }

double mf_score_of_share(double share) {
  const double furthest = MF_FAR_SCORE - 0.1;
  if (share <= 0 || share >= 1) return share <= 0 ? -MF_FAR_SCORE : MF_FAR_SCORE;
  return fmin(fmax(Rf_qnorm5(share, 0, 1, 1, 0), -furthest), furthest);
}

size_t mf_point_at_share(const mf_distribution *distribution, double share) {
  size_t low = 0;
  for (size_t left = distribution->count; left > 1; left -= left / 2) {
    low += distribution->points[low + left / 2 - 1].weight < share ? left / 2 : 0;
  }
  return low;
}

double mf_value_at_score(const mf_distribution *distribution, double score) {
  const mf_weighted *above = distribution->points + mf_point_at_share(distribution, mf_share_of_score(score));
  if (above == distribution->points) return above->value;
  const double from = mf_score_of_share(above[-1].weight), to = mf_score_of_share(above->weight);
  if (!(score < to && from < to)) return above->value;
  return above[-1].value + (above->value - above[-1].value) * ((score - from) / (to - from));
}

enum { BINS = 512, FEWEST_BINNED_ROWS = 4 * BINS };

static mf_weighted *sort_rows(mf_weighted *items, mf_sample column) {
  for (size_t row = 0; row < column.rows; row++)
    items[row] = (mf_weighted){column.values[row], mf_sample_weight(column, row)};
  mf_sort_weighted(items, column.rows, items + column.rows);
  return items + column.rows;
}

/* Several times quicker than sorting: the rows in each of many even bins stand as one item, at their mean. It gives up,
 * with NULL, where that would hide the shape: if a bin holds over 1/64 of the weight, or an end bin more than two rows. */
static mf_weighted *bin_rows(mf_weighted *items, mf_sample column, double total) {
  double lows[4], highs[4];
  for (size_t k = 0; k < 4; k++) lows[k] = highs[k] = column.values[column.rows - 1 - k];
  for (size_t row = 0; row + 4 <= column.rows; row += 4) {
#pragma GCC unroll 4
    for (size_t k = 0; k < 4; k++) {
      const double value = column.values[row + k];
      lows[k] = value < lows[k] ? value : lows[k], highs[k] = value > highs[k] ? value : highs[k];
    }
  }
  const double low = fmin(fmin(lows[0], lows[1]), fmin(lows[2], lows[3]));
  const double density = (BINS - 0.5) / (fmax(fmax(highs[0], highs[1]), fmax(highs[2], highs[3])) - low);
  if (!isnormal(density)) return NULL;
  mf_weighted *bins = memset(items + BINS, 0, BINS * sizeof *items), *next = items;
  for (size_t row = 0; row < column.rows; row++) {
    const double above = column.values[row] - low, weight = mf_sample_weight(column, row);
    mf_weighted *bin = bins + (int)(above * density);
    bin->value += weight * above, bin->weight += weight;
  }
  if (fmax(bins[0].weight, bins[BINS - 1].weight) > 2.5 * total / (double)column.rows) return NULL;
  for (size_t k = 0; k < BINS; k++) {
    if (bins[k].weight > total / 64) return NULL;
    if (bins[k].weight > 0) *next++ = (mf_weighted){low + bins[k].value / bins[k].weight, bins[k].weight};
  }
  return next;
}

mf_distribution mf_distribution_of(mf_sample column, mf_weighted *items) {
  double total = column.weights ? 0 : (double)column.rows, squares = total, passed = 0;
  for (size_t row = 0; column.weights && row < column.rows; row++)
    total += column.weights[row], squares += column.weights[row] * column.weights[row];
  const mf_weighted *end = column.rows >= FEWEST_BINNED_ROWS ? bin_rows(items, column, total) : NULL;
  if (!end) end = sort_rows(items, column);
  /* Equal values become one point, at the middle of their weight. */
  size_t count = 0;
  for (const mf_weighted *item = items; item < end;) {
    const double value = item->value, before = passed;
    for (; item < end && !(item->value > value); item++) passed += item->weight;
    items[count++] = (mf_weighted){value, fmin((before + passed) / (2 * total), 1 - DBL_EPSILON)};
  }
  return (mf_distribution){items, NULL, count, total * total / squares, {-INFINITY, INFINITY}};
}
