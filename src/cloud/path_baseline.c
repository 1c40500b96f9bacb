#include "cloud/tile_kernels.h"
