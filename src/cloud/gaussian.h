/* Gaussian fits and the Monge maps between them. Points are rows. Main thread only. */
#ifndef MF_CLOUD_GAUSSIAN_H
#define MF_CLOUD_GAUSSIAN_H

#include "cloud/moments.h"

/* x = z * root + mean and z = (x - mean) * inverse_root, for standard normal z. It always has full rank. */
typedef struct {
  const double *mean;
  double *sd, *root, *inverse_root;
  double size;
  size_t cols;
  bool flat;   /* the sample had no spread in some direction */
  bool white;  /* the root is the identity */
  bool shrunk; /* the rows were too few to trust its correlations */
} mf_gaussian;

/* With `shrink`, correlations from fewer than four rows a column are drawn towards zero. Borrows the mean. */
mf_gaussian mf_fit_gaussian(const mf_moments *moments, bool shrink);

/* The standard deviation of a column about its regression on the others. */
double mf_residual_sd(const mf_gaussian *gaussian, size_t col);

/* The map of least squared movement that gives `from` the mean and covariance of `to`, leaving out changes of
 * correlation that look like noise. */
mf_affine mf_gaussian_map(const mf_gaussian *from, const mf_gaussian *to);

/* Rotates the roots so that z runs along the principal axes, longest first. */
void mf_align_with_axes(mf_gaussian *gaussian);

mf_affine mf_whitening(const mf_gaussian *gaussian);
mf_affine mf_colouring(const mf_gaussian *gaussian);

/* `first`, then `second`. */
mf_affine mf_compose(size_t cols, mf_affine first, mf_affine second);

/* The map x * matrix + offset that sends `from` to `to`, either of which may be NULL for the origin. */
mf_affine mf_affine_sending(size_t cols, double *matrix, const double *from, const double *to);

#endif
