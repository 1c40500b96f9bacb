#include "transform/curve_kernels.h"
