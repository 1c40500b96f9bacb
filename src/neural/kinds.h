/* The kinds of layer. Each applies the dense weights of layer.h to patches of its rows:
 *
 *   dense         the whole row gives the whole row
 *   convolution   each patch of the image gives one pixel of an image that is as large, or half as large
 *   upsampling    each pixel gives one patch of such a larger image, and overlapping patches add up */
#ifndef MF_NEURAL_KINDS_H
#define MF_NEURAL_KINDS_H

#include "neural/layer.h"

/* One thread's room for the patches that a layer reads and writes, and for a number a patch. */
typedef struct {
  float *read, *written, *shares;
} mf_patch_room;

typedef struct {
  /* Adds a layer between images on two grids. Along each axis, the smaller is as long as the larger, or half as long
   * rounded up. */
  mf_layer (*add)(mf_parameters *parameters, mf_grid from, mf_grid to, bool sparse_signals);
  /* As mf_apply_weights() and mf_add_gradient(), on whole rows. Only dense layers take MF_ADD. */
  void (*apply)(const mf_layer *layer, const mf_parameters *parameters, mf_direction direction,
                mf_multiplication product, const mf_patch_room *room);
  void (*add_gradient)(const mf_layer *layer, size_t rows, const float *in, const float *out_gradient,
                       const float *bias_shares, float *gradient, const mf_patch_room *room);
} mf_layer_kind;

extern const mf_layer_kind mf_layer_kinds[MF_KINDS];

/* How many patches a row has. */
static inline size_t mf_patch_count(const mf_layer *layer) {
  return layer->kind == MF_DENSE ? 1 : layer->reads.count[0] * layer->reads.count[1];
}

/* Enough for any of `count` layers. Main thread only. */
mf_patch_room mf_new_patch_room(const mf_layer *layers, size_t count);

#endif
