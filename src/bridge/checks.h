#ifndef MF_BRIDGE_CHECKS_H
#define MF_BRIDGE_CHECKS_H

#include <Rinternals.h>

#define MF_CHECKS_ROUTINES(routine)

#endif
