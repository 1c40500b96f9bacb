/* A sample is list(points, weights, units), a set of kernels list(family, rate), and a run list(threads, listener,
 * from, to). R/mmd-kernels.R makes them. */
#ifndef MF_BRIDGE_MMD_H
#define MF_BRIDGE_MMD_H

#include <Rinternals.h>

/* -> a matrix with a row for each kernel and a column for each pair of `samples`: (1, 1), (1, 2), (2, 2), (1, 3), ... */
SEXP C_kernel_sums(SEXP samples, SEXP kernels, SEXP run);

/* -> a matrix with a row for each row of `x` and a column for each kernel. */
SEXP C_kernel_row_sums(SEXP x, SEXP y, SEXP kernels, SEXP run);

/* Over the pairs of row first[p] of `x` and row second[p] of `y`. */
SEXP C_listed_kernel_means(SEXP x, SEXP y, SEXP first, SEXP second, SEXP kernels);
SEXP C_listed_distances(SEXP x, SEXP first, SEXP second, SEXP family);

/* -> list(statistic, p_value, p_values, z), as in mmd/fuse.h. */
SEXP C_permutation_test(SEXP x, SEXP design, SEXP kernels, SEXP permutations, SEXP run);

/* -> `count` numbers, as in mmd/multiplier.h. `kernel` is one kernel, with its cells, contrasts and centres. */
SEXP C_multiplier_replicates(SEXP x, SEXP kernel, SEXP count, SEXP run);

/* -> as C_permutation_test(), from a matrix of statistics of `rows` points. */
SEXP C_fuse_statistics(SEXP statistics, SEXP rows);

#define MF_MMD_ROUTINES(routine)                                                                                       \
  routine(C_kernel_sums, 3) routine(C_kernel_row_sums, 4) routine(C_listed_kernel_means, 5)                            \
      routine(C_listed_distances, 4) routine(C_permutation_test, 5) routine(C_multiplier_replicates, 4)                \
          routine(C_fuse_statistics, 2)

#endif
