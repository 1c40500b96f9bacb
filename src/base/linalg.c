#include "base/linalg.h"

#include "base/workspace.h"

#include <R_ext/BLAS.h>
#include <R_ext/Error.h>
#include <R_ext/Lapack.h>
#include <float.h>
#include <math.h>
#include <string.h>

static double *copy_of(size_t n, const double *a) { return memcpy(MF_NEW(double, n *n), a, n * n * sizeof(double)); }

static void require_converged(int info, const char *routine) {
  if (info != 0) Rf_error("internal error in mongeflow: LAPACK's %s returned %d", routine, info);
}

double *mf_multiply(size_t n, const double *a, mf_orientation a_as, const double *b, mf_orientation b_as) {
  const int order = (int)n;
  const char first = (char)a_as, second = (char)b_as;
  const double one = 1, zero = 0;
  double *c = MF_NEW(double, n *n);
  F77_CALL(dgemm)(&first, &second, &order, &order, &order, &one, a, &order, b, &order, &zero, c, &order FCONE FCONE);
  return c;
}

/* Workspace sizes are the documented minima, which for the divide-and-conquer drivers are near the optimum. */
mf_eigen mf_eigen_of(size_t n, const double *a) {
  const int order = (int)n, reals = 1 + 6 * order + 2 * order * order, integers = 3 + 5 * order;
  const mf_eigen eigen = {MF_NEW(double, n), copy_of(n, a)};
  double *work = MF_NEW(double, (size_t)reals);
  int *indices = MF_NEW(int, (size_t)integers), info = 0;
  F77_CALL(dsyevd)
  ("V", "L", &order, eigen.vectors, &order, eigen.values, work, &reals, indices, &integers, &info FCONE FCONE);
  require_converged(info, "dsyevd");
  return eigen;
}

mf_svd mf_svd_of(size_t n, const double *a) {
  const int order = (int)n, reals = 7 * order * order + 7 * order;
  const mf_svd svd = {MF_NEW(double, n *n), MF_NEW(double, n), MF_NEW(double, n *n)};
  double *work = MF_NEW(double, (size_t)reals);
  int *indices = MF_NEW(int, 8 * n), info = 0;
  F77_CALL(dgesdd)
  ("S", &order, &order, copy_of(n, a), &order, svd.values, svd.left, &order, svd.right, &order, work, &reals, indices,
   &info FCONE);
  require_converged(info, "dgesdd");
  return svd;
}

/* The LU factors of `a`, or NULL when it is singular. */
static double *factorise(size_t n, const double *a, int *pivots) {
  const int order = (int)n;
  double *factors = copy_of(n, a);
  int info = 0;
  F77_CALL(dgetrf)(&order, &order, factors, &order, pivots, &info);
  return info == 0 ? factors : NULL;
}

/* Pivoting compares rows, so they are first brought to one size; the inverse's columns take the same factors. */
double *mf_inverse(size_t n, const double *a) {
  const int order = (int)n;
  int *pivots = MF_NEW(int, n), info = 0;
  double *sizes = MF_ZEROS(double, n), *even = MF_NEW(double, n *n);
  for (size_t i = 0; i < n * n; i++) sizes[i % n] = fmax(sizes[i % n], fmax(fabs(a[i]), DBL_MIN));
  for (size_t i = 0; i < n * n; i++) even[i] = a[i] / sizes[i % n];
  double *inverse = factorise(n, even, pivots);
  if (!inverse) return NULL;
  F77_CALL(dgetri)(&order, inverse, &order, pivots, MF_NEW(double, n), &order, &info);
  for (size_t i = 0; i < n * n; i++) inverse[i] /= sizes[i / n];
  return inverse;
}

double mf_log_abs_determinant(size_t n, const double *a) {
  const double *factors = factorise(n, a, MF_NEW(int, n));
  if (!factors) return -INFINITY;
  double total = 0;
  for (size_t i = 0; i < n; i++) total += log(fabs(factors[i * (n + 1)]));
  return total;
}

bool mf_normalise(size_t n, double *v) {
  const double length = sqrt(mf_dot(n, v, v));
  if (!isnormal(length)) return false;
  for (size_t i = 0; i < n; i++) v[i] /= length;
  return true;
}
