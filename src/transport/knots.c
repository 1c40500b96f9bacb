#include "transport/knots.h"

#include <math.h>

/* Where `xs` first reaches `x`, interpolated in `ys`. The search walks on from *cursor, so calls come in order. */
static double interpolate(const double *xs, const double *ys, size_t count, double x, size_t *cursor) {
  size_t k = *cursor;
  while (k + 2 < count && xs[k + 1] < x) k++;
  *cursor = k;
  if (x <= xs[k]) return ys[k];
  return x >= xs[k + 1] ? ys[k + 1] : ys[k] + (ys[k + 1] - ys[k]) * (x - xs[k]) / (xs[k + 1] - xs[k]);
}

enum { MOST_CELLS = 1024 };

/* Candidate k pairs the two quantiles at share[k]. Candidates 0 and `cells` stand for the ends of the line. */
typedef struct {
  const mf_shares *slice;
  size_t cells;
  double share[MOST_CELLS + 1], from[MOST_CELLS + 1], to[MOST_CELLS + 1];
  size_t edge[MOST_CELLS + 1]; /* of the slice, just below to[k] */
  bool kept[MOST_CELLS + 1];
  double noise, least_mass;
  mf_penalties penalties;
} candidates;

/* Where candidate `middle` would go with no knot between `low` and `high`. */
static double without_knot(const candidates *all, size_t low, size_t middle, size_t high) {
  const double x = all->from[middle];
  if (low == 0) return high == all->cells ? x : x + all->to[high] - all->from[high];
  if (high == all->cells || !(all->from[high] > all->from[low])) return x + all->to[low] - all->from[low];
  return all->to[low] + (all->to[high] - all->to[low]) * (x - all->from[low]) / (all->from[high] - all->from[low]);
}

/* The net gain of the best knots strictly between `low` and `high`. With no true difference, the gains of a dyadic
 * tree's nodes are independent chi-squares, so pruning it keeps knots where the map bends and drops those that would
 * fit noise. */
static double prune(candidates *all, size_t low, size_t high) {
  const size_t middle = (low + high) / 2;
  const double mass = all->share[high] - all->share[low], left = all->share[middle] - all->share[low];
  if (middle == low || fmin(left, mass - left) < all->least_mass) return 0;
  const mf_shares *slice = all->slice;
  const double landing = without_knot(all, low, middle, high);
  size_t edge = all->edge[middle];
  while (edge > 0 && slice->at[edge] > landing) edge--;
  const double reached = interpolate(slice->at, slice->below[MF_TARGET], slice->edges, landing, &edge);
  const double misfit = reached - all->share[middle],
               typical = fmin(fmax(left + misfit / 2, left / 2), (left + mass) / 2);
  const double penalty = mass >= 1.0 / 16 ? all->penalties.broad : all->penalties.fine;
  const double gain = misfit * misfit * mass / (all->noise * typical * (mass - typical)) - penalty +
                      prune(all, low, middle) + prune(all, middle, high);
  all->kept[middle] = gain > 0;
  return fmax(gain, 0);
}

static void collect(mf_knots *knots, const candidates *all, size_t low, size_t high) {
  const size_t middle = (low + high) / 2;
  if (middle == low || !all->kept[middle]) return;
  collect(knots, all, low, middle);
  mf_add_knot(knots, all->from[middle], all->to[middle]);
  collect(knots, all, middle, high);
}

void mf_spline_knots(mf_knots *knots, const mf_shares *slice, mf_penalties penalties) {
  candidates all;
  const double fewest = fmin(slice->size[MF_SOURCE], slice->size[MF_TARGET]);
  all.slice = slice, all.penalties = penalties, all.noise = mf_noise_of(slice),
  all.least_mass = fmin(penalties.least_rows / fewest, 0.5);
  all.cells = slice->edges > MOST_CELLS / 2 + 1 ? MOST_CELLS : MOST_CELLS / 4;
  size_t source_edge = 0, target_edge = 0;
  for (size_t k = 0; k <= all.cells; k++) {
    const double share = all.share[k] = mf_arcsine_share(k, all.cells);
    all.from[k] = interpolate(slice->below[MF_SOURCE], slice->at, slice->edges, share, &source_edge);
    all.to[k] = interpolate(slice->below[MF_TARGET], slice->at, slice->edges, share, &target_edge);
    all.edge[k] = target_edge, all.kept[k] = false;
  }
  prune(&all, 0, all.cells);
  collect(knots, &all, 0, all.cells);
}

void mf_sorted_knots(mf_knots *knots, const mf_weighted *source, size_t source_rows, const mf_weighted *target,
                     size_t target_rows) {
  mf_quantile_walk walk = mf_start_quantiles(target, target_rows);
  double passed = 0;
  for (size_t i = 0; i < source_rows; i++) {
    mf_add_knot(knots, source[i].value, mf_next_quantile(&walk, passed + source[i].weight / 2));
    passed += source[i].weight;
  }
}

void mf_grid_knots(mf_knots *knots, double low, double spacing, const double *source, const double *target,
                   size_t bins) {
  mf_add_knot(knots, low, low);
  for (size_t i = 1, k = 1; i < bins && k < bins;) {
    const double share = fmin(source[i], target[k]);
    const double from = (double)i - (source[i] - share) / (source[i] - source[i - 1]);
    const double to = (double)k - (target[k] - share) / (target[k] - target[k - 1]);
    if (from > 0 && to > 0) mf_add_knot(knots, low + spacing * from, low + spacing * to);
    i += !(source[i] > share), k += !(target[k] > share);
  }
}
