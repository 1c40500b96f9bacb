/* Packing a map as an R list, and reading one back. A saved map is untrusted. */
#ifndef MF_BRIDGE_MAPS_H
#define MF_BRIDGE_MAPS_H

#include "transport/pursuit.h"
#include "transport/route.h"

#include <Rinternals.h>

mf_units mf_as_units(SEXP units, size_t cols);

/* list(margins, shear), or NULL for the units. */
mf_scoring mf_as_scoring(SEXP scoring, mf_units units, size_t cols);

/* A new, unprotected list. R adds the samples' scorings, except the departure of a map with a potential. */
SEXP mf_pack_result(const mf_result *result);

/* The first `backward` of the maps are inverted. The first starts at the base if `from_base`. */
const mf_route *mf_as_routes(SEXP maps, SEXP units, size_t cols, size_t backward, bool from_base, bool jacobian);

#endif
