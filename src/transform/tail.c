#include "transform/tail.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>

/* A tail faces outwards. Before a bound it is measured on the log of the distance to it, and so never gets there. */
typedef struct {
  double sign, bound;
} outward_scale;

static double to_outward(outward_scale scale, double value) {
  return isfinite(scale.bound) ? -log(scale.sign * (scale.bound - value)) : scale.sign * value;
}

static double from_outward(outward_scale scale, double distance) {
  return isfinite(scale.bound) ? scale.bound - scale.sign * fmax(exp(-distance), DBL_MIN) : scale.sign * distance;
}

static double distance_at(const mf_distribution *distribution, outward_scale scale, double score) {
  return to_outward(scale, mf_value_at_score(distribution, scale.sign * score));
}

/* Zero within `noise`, and nearly `estimate` well beyond it (Breiman, 1995). */
static double garrote(double estimate, double noise) {
  return fabs(estimate) > noise ? estimate - noise * noise / estimate : 0;
}

static double median_of(double *values, size_t count) {
  mf_sort_short(values, count);
  return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

/* The slope of the values against the scores is `slope` at the extreme row, and grows at the rate `growth`: negative at
 * an edge, zero for a normal tail, and sigma for a lognormal one (Tukey's g family). */
typedef struct {
  double slope, growth;
} tail;

/* Fits a line to the log slopes in a few windows by medians (Theil and Sen), so that the jump to an outlier or to a rare
 * cluster, which fills one window, is not taken for a long tail. */
static tail tail_between(const mf_distribution *distribution, outward_scale scale, double inner, double outer) {
  enum { WINDOWS = 7, PAIRS = WINDOWS * (WINDOWS - 1) / 2 };
  const double width = (outer - inner) / WINDOWS;
  double ends[WINDOWS + 1], logs[WINDOWS], rates[PAIRS];
  for (int k = 0; k <= WINDOWS; k++) ends[k] = distance_at(distribution, scale, outer - k * width);
  for (int k = 0; k < WINDOWS; k++) logs[k] = log(fmax((ends[k] - ends[k + 1]) / width, DBL_MIN));
  for (int k = 0, pair = 0; k < WINDOWS; k++) {
    for (int other = 0; other < k; other++) rates[pair++] = (logs[other] - logs[k]) / ((k - other) * width);
  }
  /* A map passes the noise of a tail on to every new row beyond the records. So the tail is that of a normal curve
   * through the bulk, but for departures of more than about two and a half standard errors. Growth is held to that of a
   * lognormal with sigma 1, and to less where the rows are too few to reach a score of 3. */
  const double error = 1 / sqrt(fmax(distribution->size * mf_share_of_score(-inner), 1));
  const double fastest = isfinite(scale.bound) ? 0 : fmin(fmax(outer - 2, 0), 1);
  const double growth = fmin(garrote(median_of(rates, PAIRS), fmax(3 / pow(outer - inner, 2), 6 * error)), fastest);
  for (int k = 0; k < WINDOWS; k++) logs[k] += growth * (k + 0.5) * width;
  const double own = median_of(logs, WINDOWS);
  /* Beside tied values there is no such bulk, and the slope is taken a standard error short. */
  if (distribution->pinned) return (tail){exp(own - error), growth};
  const double bulk =
      log(fmax(distance_at(distribution, scale, 1) - distance_at(distribution, scale, -1), DBL_MIN) / 2);
  return (tail){exp(bulk + garrote(own - bulk, 3 * error)), growth};
}

/* The score, facing outwards, from which the tail is judged: beyond the middle of the data, and beyond any tied value. */
static double tail_start(const mf_distribution *distribution, int side, double outer) {
  const size_t last = distribution->count - 1;
  size_t free = distribution->pinned ? 0 : last + 1;
  while (distribution->pinned && free <= last && !distribution->pinned[side ? last - free : free]) free++;
  if (free == 0) return outer;
  const double score = mf_score_of_share(distribution->points[side ? last + 1 - free : free - 1].weight);
  return fmax(side ? score : -score, fmin(outer / 4, outer - 1));
}

void mf_fit_tail(double scores[MF_TAIL_KNOTS], double values[MF_TAIL_KNOTS], const mf_distribution *distribution,
                 int side) {
  const mf_weighted extreme = distribution->points[side ? distribution->count - 1 : 0];
  const outward_scale scale = {side ? 1 : -1, distribution->bounds[side]};
  const double outer = scale.sign * mf_score_of_share(extreme.weight), inner = tail_start(distribution, side, outer);
  const bool has_room = inner < outer && scale.sign * (scale.bound - extreme.value) > 0;
  const tail fitted = has_room ? tail_between(distribution, scale, inner, outer) : (tail){0, 0};
  for (int k = 0; k < MF_TAIL_KNOTS; k++) {
    const double beyond = (MF_FAR_SCORE - outer) * (k + 1) / MF_TAIL_KNOTS;
    const double rise = fitted.slope * (fitted.growth == 0 ? beyond : expm1(fitted.growth * beyond) / fitted.growth);
    scores[k] = scale.sign * (outer + beyond);
    values[k] = has_room ? from_outward(scale, to_outward(scale, extreme.value) + rise) : extreme.value;
  }
}
