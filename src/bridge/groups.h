#ifndef MF_BRIDGE_GROUPS_H
#define MF_BRIDGE_GROUPS_H

#include <Rinternals.h>

#define MF_GROUPS_ROUTINES(routine)

#endif
