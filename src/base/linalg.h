/* Square, column-major matrices of order `n`, through R's BLAS and LAPACK. Main thread only. Results are new workspace
 * memory, and no input is changed. */
#ifndef MF_BASE_LINALG_H
#define MF_BASE_LINALG_H

#include <stdbool.h>
#include <stddef.h>

typedef enum { MF_AS_IS = 'N', MF_TRANSPOSED = 'T' } mf_orientation;

double *mf_multiply(size_t n, const double *a, mf_orientation a_as, const double *b, mf_orientation b_as);

/* Of a symmetric matrix: values in increasing order, and vectors as columns. */
typedef struct {
  double *values, *vectors;
} mf_eigen;
mf_eigen mf_eigen_of(size_t n, const double *a);

/* a = left diag(values) right, with values in decreasing order. */
typedef struct {
  double *left, *values, *right;
} mf_svd;
mf_svd mf_svd_of(size_t n, const double *a);

/* NULL when `a` is singular. */
double *mf_inverse(size_t n, const double *a);
double mf_log_abs_determinant(size_t n, const double *a);

/* Plain loops, safe in workers. */
static inline double mf_dot(size_t n, const double *a, const double *b) {
  double total = 0;
  for (size_t i = 0; i < n; i++) total += a[i] * b[i];
  return total;
}

static inline void mf_add_multiple(size_t n, double *to, double factor, const double *from) {
  for (size_t i = 0; i < n; i++) to[i] += factor * from[i];
}

/* Scales `v` to unit length. False, with `v` unchanged, when it has no usable length. */
bool mf_normalise(size_t n, double *v);

#endif
