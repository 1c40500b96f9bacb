/* A margin is one column's distribution in one sample: a smooth increasing curve from normal scores to values. It
 * follows the weighted quantiles out to the extreme rows, and then a tail fitted to the data's own, as far as a score of
 * MF_FAR_SCORE. Draws go no further. New rows may, and for them the curve continues in line with the bulk. */
#ifndef MF_TRANSFORM_MARGIN_H
#define MF_TRANSFORM_MARGIN_H

#include "transform/curve.h"
#include "transform/distribution.h"

/* Borrowed. The knots lead from scores to values. */
typedef struct {
  mf_knots knots;
  double slope;
} mf_margin;

/* The most knots that a margin has beyond its pinned ones. */
enum { MF_MOST_MARGIN_KNOTS = 512 };

/* `room` is empty, and holds MF_MOST_MARGIN_KNOTS and the pinned points. Safe in a worker. */
mf_margin mf_fit_margin(const mf_distribution *distribution, mf_knots room);

/* Ready for the kernels of curve.h, which give the log Jacobian through their `slopes`. Main thread only. */
mf_curve mf_margin_curve(mf_margin margin, bool to_scores);

/* Runs any number of values along a curve. `out` may be `values`. Unless NULL, `log_slopes` gains the log of the forward
 * curve's derivative at each. Safe in a worker. */
void mf_run_curve(double *out, const double *values, size_t count, const mf_curve *curve, double *log_slopes);

#endif
