/* One-dimensional maps from a source to a target. Each appends to empty `knots`, and is safe in a worker. */
#ifndef MF_TRANSPORT_KNOTS_H
#define MF_TRANSPORT_KNOTS_H

#include "search/slice.h"

enum { MF_MOST_SPLINE_KNOTS = 1024 };

/* A knot must lower the misfit, on the chi-square scale, by `broad` where it splits at least a sixteenth of the mass
 * and by `fine` elsewhere, and must leave `least_rows` rows on each side. */
typedef struct {
  double broad, fine, least_rows;
} mf_penalties;

/* Matching quantiles, kept only where they are worth their penalty. There may be none. */
void mf_spline_knots(mf_knots *knots, const mf_shares *slice, mf_penalties penalties);

/* Each sorted source point goes to the target's interpolated quantile. One knot a source point. */
void mf_sorted_knots(mf_knots *knots, const mf_weighted *source, size_t source_rows, const mf_weighted *target,
                     size_t target_rows);

/* The exact composition of two piecewise linear distribution functions on one even grid. Up to 2 * bins knots. */
void mf_grid_knots(mf_knots *knots, double low, double spacing, const double *source, const double *target,
                   size_t bins);

#endif
