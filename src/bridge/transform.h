#ifndef MF_BRIDGE_TRANSFORM_H
#define MF_BRIDGE_TRANSFORM_H

#include <Rinternals.h>

#define MF_TRANSFORM_ROUTINES(routine)

#endif
