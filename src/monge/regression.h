/* Fitting a potential, by regressing points' partners on its gradient. Main thread only. */
#ifndef MF_MONGE_REGRESSION_H
#define MF_MONGE_REGRESSION_H

#include "monge/partners.h"
#include "monge/potential.h"

/* Fewer would earn only a handful of landmarks. */
enum { MF_FEWEST_REGRESSION_ROWS = 100 };

/* The rows of each sample that a fit should be given, when the larger has `rows`. */
size_t mf_regression_rows(size_t rows);

/* A smooth estimate of the optimal map between two unweighted clouds of that many rows, which it moves. `size` is the
 * effective number of distinct rows in the smaller. */
mf_potential mf_fit_potential(mf_cloud *source, mf_cloud *target, double size, const mf_team *team);

#endif
