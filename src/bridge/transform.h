#ifndef MF_BRIDGE_TRANSFORM_H
#define MF_BRIDGE_TRANSFORM_H

#include "transform/margin.h"

#include <Rinternals.h>

/* In R a margin is list(scores, values, slope), and a sample has a list of them, one a column. */
const mf_margin *mf_as_margins(SEXP margins, size_t cols);

/* A new, unprotected object. */
SEXP mf_pack_margin(mf_margin margin);

/* The margins of the `columns` (from 1) of one sample. `bounds` has a lower and an upper one for each of those. */
SEXP C_fit_margins(SEXP points, SEXP weights, SEXP columns, SEXP bounds, SEXP threads);

/* The margin of list(values, shares, pinned, size, bounds), which are the fields of mf_distribution. */
SEXP C_fit_tied_margin(SEXP distribution);

/* Sends each column of `points` along its margin. `request` has `to_scores`, `jacobian` and `threads`.
 * -> list(points, log_slopes), where the second sums each row's log derivatives of values by scores. */
SEXP C_run_margins(SEXP points, SEXP margins, SEXP request);

/* `low` and `high` are matrices of normal scores, equal where a value does not tie (transform/ties.h). */
SEXP C_slice_means(SEXP low, SEXP high);
SEXP C_place_in_slices(SEXP low, SEXP high, SEXP precision, SEXP random);

// clang-format off
#define MF_TRANSFORM_ROUTINES(routine) \
  routine(C_fit_margins, 5) \
  routine(C_fit_tied_margin, 1) \
  routine(C_run_margins, 3) \
  routine(C_slice_means, 2) \
  routine(C_place_in_slices, 4)
// clang-format on

#endif
