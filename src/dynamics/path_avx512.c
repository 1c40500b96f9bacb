#define MF_PATH_AVX512
#include "dynamics/field_kernels.h"
