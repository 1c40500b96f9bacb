#include "monge/kernels_body.h"
