#include "neural/kinds.h"

#include "base/workspace.h"

static mf_layer add_dense(mf_parameters *parameters, mf_grid from, mf_grid to, bool sparse_signals) {
  return mf_add_layer(parameters, mf_grid_size(from), mf_grid_size(to), sparse_signals);
}

static void apply_dense(const mf_layer *layer, const mf_parameters *parameters, mf_direction direction,
                        mf_multiplication product, const mf_patch_room *room) {
  (void)room;
  mf_apply_weights(layer, parameters, direction, product);
}

static void add_dense_gradient(const mf_layer *layer, size_t rows, const float *in, const float *out_gradient,
                               const float *bias_shares, float *gradient, const mf_patch_room *room) {
  (void)room;
  mf_add_gradient(layer, rows, in, out_gradient, bias_shares, gradient);
}

/* The patches of `grid` that stand for the pixels of `small`: each covers its pixel and one more all round. */
static mf_patches neighbourhoods(mf_grid grid, mf_grid small) {
  const size_t across = small.lines < grid.lines ? 2 : 1, along = small.pixels < grid.pixels ? 2 : 1;
  return (mf_patches){grid, {small.lines, small.pixels}, {across + 2, along + 2}, {across, along}, 1};
}

static mf_patches single_pixels(mf_grid grid) {
  return (mf_patches){grid, {grid.lines, grid.pixels}, {1, 1}, {1, 1}, 0};
}

static mf_layer add_patch_layer(mf_parameters *parameters, mf_kind kind, mf_patches reads, mf_patches writes) {
  mf_layer layer = mf_add_layer(parameters, mf_patch_size(&reads), mf_patch_size(&writes), false);
  layer.kind = kind;
  layer.reads = reads;
  layer.writes = writes;
  return layer;
}

static mf_layer add_convolution(mf_parameters *parameters, mf_grid from, mf_grid to, bool sparse_signals) {
  (void)sparse_signals;
  return add_patch_layer(parameters, MF_CONVOLUTION, neighbourhoods(from, to), single_pixels(to));
}

static mf_layer add_upsampling(mf_parameters *parameters, mf_grid from, mf_grid to, bool sparse_signals) {
  (void)sparse_signals;
  return add_patch_layer(parameters, MF_UPSAMPLING, single_pixels(from), neighbourhoods(to, from));
}

/* The images whose patches fill about half a tile. They are wide, and should stay in the second cache. */
static size_t images_at_once(const mf_layer *layer) { return mf_max_size(1, MF_TILE_ROWS / 2 / mf_patch_count(layer)); }

mf_patch_room mf_new_patch_room(const mf_layer *layers, size_t count) {
  size_t size = 0;
  for (const mf_layer *layer = layers; layer < layers + count; layer++) {
    const size_t patches = layer->kind == MF_DENSE ? 0 : images_at_once(layer) * mf_patch_count(layer);
    size = mf_max_size(size, patches * mf_stride(mf_max_size(layer->inputs, layer->outputs)));
  }
  return (mf_patch_room){MF_ZEROS(float, size), MF_ZEROS(float, size), MF_NEW(float, size / MF_LANES)};
}

static size_t image_stride(const mf_patches *patches) { return mf_stride(mf_grid_size(patches->grid)); }

static size_t patches_stride(const mf_patches *patches) {
  return patches->count[0] * patches->count[1] * mf_stride(mf_patch_size(patches));
}

static void gather_images(const mf_patches *patches, const float *images, size_t first, size_t count, float *tile) {
  for (size_t i = 0; i < count; i++) {
    MF_CURRENT_PATH(mf_neural)->gather(patches, images + (first + i) * image_stride(patches),
                                       tile + i * patches_stride(patches));
  }
}

static void apply_to_patches(const mf_layer *layer, const mf_parameters *parameters, mf_direction direction,
                             mf_multiplication product, const mf_patch_room *room) {
  const mf_neural_kernels *kernels = MF_CURRENT_PATH(mf_neural);
  const mf_patches *from = direction == MF_BACKWARD ? &layer->writes : &layer->reads;
  const mf_patches *to = direction == MF_BACKWARD ? &layer->reads : &layer->writes;
  const float *gate = product.flags & MF_RELU ? product.out : product.gate;
  for (size_t first = 0; first < product.rows; first += images_at_once(layer)) {
    const size_t count = mf_min_size(images_at_once(layer), product.rows - first);
    gather_images(from, product.left, first, count, room->read);
    mf_apply_weights(
        layer, parameters, direction,
        (mf_multiplication){.rows = count * mf_patch_count(layer), .left = room->read, .out = room->written});
    for (size_t i = 0, at = first * image_stride(to); i < count; i++, at += image_stride(to)) {
      kernels->scatter(to, room->written + i * patches_stride(to), product.out + at);
      if (gate) kernels->keep_positive(image_stride(to), gate + at, product.out + at);
    }
  }
}

static void add_patch_gradient(const mf_layer *layer, size_t rows, const float *in, const float *out_gradient,
                               const float *bias_shares, float *gradient, const mf_patch_room *room) {
  const size_t each = mf_patch_count(layer);
  for (size_t first = 0; first < rows; first += images_at_once(layer)) {
    const size_t count = mf_min_size(images_at_once(layer), rows - first);
    gather_images(&layer->reads, in, first, count, room->read);
    gather_images(&layer->writes, out_gradient, first, count, room->written);
    for (size_t i = 0; i < count; i++) {
      for (size_t k = 0; k < each; k++) room->shares[i * each + k] = bias_shares ? bias_shares[first + i] : 1;
    }
    mf_add_gradient(layer, count * each, room->read, room->written, room->shares, gradient);
  }
}

const mf_layer_kind mf_layer_kinds[MF_KINDS] = {
    [MF_DENSE] = {add_dense, apply_dense, add_dense_gradient},
    [MF_CONVOLUTION] = {add_convolution, apply_to_patches, add_patch_gradient},
    [MF_UPSAMPLING] = {add_upsampling, apply_to_patches, add_patch_gradient},
};
