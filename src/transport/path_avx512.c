#define MF_PATH_AVX512
#include "transport/bundle_kernels.h"
