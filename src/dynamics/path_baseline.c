#include "dynamics/field_kernels.h"
