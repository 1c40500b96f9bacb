#define MF_PATH_AVX2
#include "transport/bundle_kernels.h"
