#include "neural/flow_kernels_body.h"
#include "neural/kernels_body.h"
#include "neural/logistic_body.h"
