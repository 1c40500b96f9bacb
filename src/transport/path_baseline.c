#include "transport/bundle_kernels.h"
