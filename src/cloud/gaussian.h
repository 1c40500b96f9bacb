/* Gaussian fits and the Monge maps between them. Points are rows. Main thread only. */
#ifndef MF_CLOUD_GAUSSIAN_H
#define MF_CLOUD_GAUSSIAN_H

#include "cloud/moments.h"

/* x = z * root + mean and z = (x - mean) * inverse_root, for standard normal z. It always has full rank. */
typedef struct {
  const double *mean;
  double *sd, *correlation, *root, *inverse_root;
  double size;
  size_t cols;
  bool flat;   /* the sample had no spread in some direction */
  bool white;  /* the root is the identity */
  bool shrunk; /* the rows were too few to trust its correlations */
} mf_gaussian;

/* With `shrink`, correlations from fewer than four rows a column are drawn towards zero. Borrows the mean. */
mf_gaussian mf_fit_gaussian(const mf_moments *moments, bool shrink);

/* The shrunken fit to a cloud. */
mf_gaussian mf_gaussian_of(const mf_cloud *cloud, const mf_team *team);

/* How movement is measured: a change d in the columns has the length of (d * lengths) %*% mixing, where the first
 * product is by columns. Either may be NULL. */
typedef struct {
  const double *lengths, *mixing;
} mf_metric;

#define MF_PLAIN_METRIC ((mf_metric){NULL, NULL})

/* The map of least squared movement that gives `from` the mean and covariance of `to`, leaving out changes of
 * correlation that look like noise. */
mf_affine mf_gaussian_map(const mf_gaussian *from, mf_metric from_metric, const mf_gaussian *to, mf_metric to_metric);

/* Rotates the roots so that z runs along the principal axes, longest first. */
void mf_align_with_axes(mf_gaussian *gaussian, mf_metric metric);

/* How many of those axes lead for a reason. Among many columns, noise alone makes some axes longer than the rest, and any
 * other sample would seem to differ along them. */
size_t mf_count_sure_axes(const mf_gaussian *aligned);

/* Rotates and stretches both pairs of roots so that the two z have the same diagonal covariance, which it returns, and
 * the inner product of a point of each is kept. Optimal transport between them is then that between the samples. The
 * variances decrease, and sum to 1. Each column counts as at least `narrowest` times as wide as the widest. */
const double *mf_balance(mf_gaussian *from, mf_gaussian *to, double narrowest);

/* The whitening that moves standardised points least. */
mf_affine mf_least_whitening(const mf_gaussian *gaussian);

mf_affine mf_whitening(const mf_gaussian *gaussian);
mf_affine mf_colouring(const mf_gaussian *gaussian);

/* `first`, then `second`. */
mf_affine mf_compose(size_t cols, mf_affine first, mf_affine second);

/* The map x * matrix + offset that sends `from` to `to`, either of which may be NULL for the origin. */
mf_affine mf_affine_sending(size_t cols, double *matrix, const double *from, const double *to);

#endif
