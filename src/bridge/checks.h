#ifndef MF_BRIDGE_CHECKS_H
#define MF_BRIDGE_CHECKS_H

#include <Rinternals.h>

/* `pooled` is list(points, weights, first_draw), as in checks/pooled.h. */

/* -> list(chances, importance) */
SEXP C_grow_forest(SEXP pooled, SEXP request);

/* -> a matrix with a column for each region, laid out as an mf_region. */
SEXP C_find_regions(SEXP pooled, SEXP paired);

/* -> a matrix of two rows, as in checks/energy.h. */
SEXP C_integrate_masses(SEXP values, SEXP masses);

#define MF_CHECKS_ROUTINES(routine) routine(C_grow_forest, 2) routine(C_find_regions, 2) routine(C_integrate_masses, 2)

#endif
