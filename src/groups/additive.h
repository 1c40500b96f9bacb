/* Additive models whose terms are random effects and penalised curves, fitted by backfitting. Each term's penalties
 * maximise its marginal likelihood, and a term that shows no evidence is left out. Main thread only. */
#ifndef MF_GROUPS_ADDITIVE_H
#define MF_GROUPS_ADDITIVE_H

#include <stddef.h>

/* One effect for each level or, with `positions`, one curve: straight between `knots` equally spaced knots at 0, 1, ...
 * and beyond the outer two. Unless NULL, `by` multiplies it. Each array is borrowed, and has an entry for each row. */
typedef struct {
  const int *index; /* from 1 to `levels` */
  const double *positions, *by;
  size_t levels, knots;
  double *coefficients; /* the result: `knots` for each level in turn, and all zero for a term left out */
} mf_term;

/* The first `mains` terms are fitted before the others join them, so that an interaction holds only what they leave. */
typedef struct {
  mf_term *terms;
  size_t count, mains, rows;
} mf_additive;

/* `residuals` comes in as the response. The weights are inverse variances, up to a factor. `shares` gets the share of
 * each row's noise variance that its residual keeps, which is less than 1 in a small group. */
void mf_fit_additive(mf_additive model, const double *weights, double *residuals, double *shares);

#endif
