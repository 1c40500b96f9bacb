#define MF_PATH_AVX2
#include "cloud/tile_kernels.h"
