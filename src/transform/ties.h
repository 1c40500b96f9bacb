/* Placing tied rows within the slices of normal scores that their values own. Main thread only. */
#ifndef MF_TRANSFORM_TIES_H
#define MF_TRANSFORM_TIES_H

#include <stddef.h>

/* Borrowed, column-major. Where a value does not tie, `low` equals `high`. Results have the same shape. */
typedef struct {
  const double *low, *high;
  size_t rows, cols;
} mf_score_slices;

/* Of a standard normal within each slice. */
void mf_slice_means(double *scores, mf_score_slices slices);
void mf_slice_medians(double *scores, mf_score_slices slices);

/* Draws each row from a normal distribution confined to its slices, by Gibbs sampling. `precision` is the inverse of the
 * covariance, or NULL for the identity. */
void mf_draw_in_slices(double *scores, mf_score_slices slices, const double *precision);

#endif
