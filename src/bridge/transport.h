#ifndef MF_BRIDGE_TRANSPORT_H
#define MF_BRIDGE_TRANSPORT_H

#include <Rinternals.h>

SEXP C_fit_maps(SEXP points, SEXP weights, SEXP scorings, SEXP units, SEXP settings, SEXP listener);
SEXP C_carry(SEXP points, SEXP maps, SEXP units, SEXP request);
SEXP C_follow(SEXP points, SEXP maps, SEXP units, SEXP request);

#define MF_TRANSPORT_ROUTINES(routine) routine(C_fit_maps, 6) routine(C_carry, 4) routine(C_follow, 4)

#endif
