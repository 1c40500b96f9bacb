#define MF_PATH_AVX512
#include "monge/kernels_body.h"
