/* Tied values. Each owns the slice of normal scores that its cell has under the column's margin, so that shares come out
 * right by construction. Within its slice a row is placed as a Gaussian copula would place it, given the other columns
 * (Hoff, 2007): placed blindly, a 0/1 column would depend on the others by a jump, which a smooth model blurs. Main
 * thread only. */
#ifndef MF_TRANSFORM_TIES_H
#define MF_TRANSFORM_TIES_H

#include "transform/margin.h"
#include "transform/rule.h"

/* All borrowed. values[k] points to the `rows` values of the column that has rules[k] and margins[k]. */
typedef struct {
  const double **values;
  const mf_rule *rules;
  const mf_margin *margins;
  size_t rows, cols;
  const double *precision; /* of the scores; NULL for the identity */
} mf_ties;

/* Each result is a `rows` x `cols` matrix: the ends of the slices, and a standard normal's mean within them. */
void mf_score_slices(double *low, double *high, double *means, const mf_ties *ties);

/* Writes each tied row's place on the continuous scale to places[k]: drawn at `random`, or else at the median of its
 * value's rows. Other rows, and those whose value the sample never had, are left. */
void mf_break_ties(double *const *places, const mf_ties *ties, bool random);

#endif
