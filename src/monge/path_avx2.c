#define MF_PATH_AVX2
#include "monge/kernels_body.h"
