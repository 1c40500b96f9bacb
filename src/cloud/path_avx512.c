#define MF_PATH_AVX512
#include "cloud/tile_kernels.h"
