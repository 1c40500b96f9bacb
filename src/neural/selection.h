/* Keeps a network's first layer to the directions along which two samples differ by more than noise. */
#ifndef MF_NEURAL_SELECTION_H
#define MF_NEURAL_SELECTION_H

#include "neural/layer.h"

/* The stored weights have `rows` by `cols` entries. `directions` tracks their leading `rank` left singular vectors, one
 * a row, and the rest is scratch. */
typedef struct {
  mf_layer layer;
  size_t rows, cols, rank;
  float *directions, *residual, *loadings, *image;
} mf_selection;

mf_selection mf_new_selection(const mf_layer *layer);

/* Redraws each unit's weights as a random mixture of the columns of `directions`, if any, and mirrors.
 * Main thread only. */
void mf_start_along(const mf_layer *layer, mf_parameters *parameters, mf_matrix directions);

/* After an optimiser's step, lowers the root mean squared weight along each direction by up to `amount`. May run in a
 * worker. */
void mf_select_directions(const mf_selection *selection, float *values, double amount);

#endif
