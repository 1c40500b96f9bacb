#ifndef MF_BRIDGE_GAUSSIAN_H
#define MF_BRIDGE_GAUSSIAN_H

#include <Rinternals.h>

/* Between two of list(mean, covariance, size). -> list(matrix, offset) */
SEXP C_gaussian_map(SEXP from, SEXP to);

#define MF_GAUSSIAN_ROUTINES(routine) routine(C_gaussian_map, 2)

#endif
