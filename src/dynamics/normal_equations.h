/* The dense algebra of a Gauss-Newton step, on the tile kernels. With the reference BLAS that many installations of R
 * have, it would take three quarters of a fit's time. Matrices are column-major, with `n` rows. */
#ifndef MF_DYNAMICS_NORMAL_EQUATIONS_H
#define MF_DYNAMICS_NORMAL_EQUATIONS_H

#include <stdbool.h>
#include <stddef.h>

/* gram = a t(a). */
void mf_gram(double *gram, const double *a, size_t n, size_t cols);

/* The upper triangular `root` with t(root) root = a. False if `a` is not positive definite. */
bool mf_upper_root(double *root, const double *a, size_t n);

/* t(b) solve(t(root) root) b for each column b of `sides`, or of the identity if that is NULL. */
void mf_inverse_forms(double *forms, const double *root, size_t n, const double *sides, size_t cols);

#endif
