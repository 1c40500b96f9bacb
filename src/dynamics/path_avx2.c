#define MF_PATH_AVX2
#include "dynamics/field_kernels.h"
