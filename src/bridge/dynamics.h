#ifndef MF_BRIDGE_DYNAMICS_H
#define MF_BRIDGE_DYNAMICS_H

#include <Rinternals.h>

#define MF_DYNAMICS_ROUTINES(routine)

#endif
