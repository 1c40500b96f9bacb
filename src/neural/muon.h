/* Muon, for the weights between hidden layers: step along the gradient's moving average with its singular values all
 * brought near one. Fine detail, which Adam learns last, then gets as large a step as the coarse shape. */
#ifndef MF_NEURAL_MUON_H
#define MF_NEURAL_MUON_H

#include "neural/layer.h"

/* One layer's moving average and scratch: tiles of `rows` by `cols`, as the weights are stored, then of `cols` by
 * `rows`, then of `rows` by `rows`. */
typedef struct {
  size_t weights, rows, cols;
  float *mean, *change, *direction, *product, *gram, *polynomial;
} mf_muon;

mf_muon mf_new_muon(const mf_layer *layer);

/* Moves the layer's weights by about half of `rate` each, and zeroes their gradient, so that another optimiser can follow for
 * the other parameters. May run in a worker. */
void mf_descend_muon(const mf_muon *muon, float *values, float *gradient, double rate);

#endif
