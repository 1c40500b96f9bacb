/* The kernels that only images need. Compiled once for each vector path. */
#include "base/vector_math.h"
#include "neural/kernels.h"

/* Copies or adds `count` floats. */
MF_INLINE void move_run(size_t count, const float *from, float *to, bool adding) {
  size_t j = 0;
  for (; j + MF_FLOATS <= count; j += MF_FLOATS) {
    mf_store_f(to + j, adding ? mf_load_f(to + j) + mf_load_f(from + j) : mf_load_f(from + j));
  }
  for (; j + 4 <= count; j += 4) {
    mf_four_floats moved, held;
    memcpy(&moved, from + j, sizeof moved);
    memcpy(&held, to + j, sizeof held);
    if (adding) moved += held;
    memcpy(to + j, &moved, sizeof moved);
  }
  MF_UNROLL for (size_t k = 0; k < 3; k++) {
    if (j + k < count) to[j + k] = adding ? to[j + k] + from[j + k] : from[j + k];
  }
}

/* A patch of a grey or colour image has runs of a few fours. Each such length gets a loop with no loop inside it. */
MF_INLINE void move_runs(size_t count, size_t run, const float *from, size_t from_step, float *to, size_t to_step,
                         bool adding) {
  MF_UNROLL for (size_t length = 4; length <= 16; length += 4) {
    if (run != length) continue;
    for (size_t k = 0; k < count; k++) move_run(length, from + k * from_step, to + k * to_step, adding);
    return;
  }
  for (size_t k = 0; k < count; k++) move_run(run, from + k * from_step, to + k * to_step, adding);
}

/* Along one axis, the places within patch number `index` that lie inside the image's `length` pixels. */
MF_INLINE mf_rows inside(const mf_patches *p, size_t axis, size_t index, size_t length) {
  const size_t start = index * p->step[axis];
  return (mf_rows){start < p->margin ? p->margin - start : 0, mf_min_size(p->side[axis], length + p->margin - start)};
}

/* Gathering writes the tile in order. Scattering goes across lines first, so that overlapping runs follow each other at
 * one address, or far apart, and no load waits on part of a store. */
MF_INLINE void visit_patches(const mf_patches *patches, const float *from, float *to, bool scattering) {
  const mf_patches p = *patches;
  const size_t size = mf_patch_size(&p), stride = mf_stride(size), channels = p.grid.channels;
  for (size_t outer = 0; outer < p.count[scattering]; outer++) {
    for (size_t inner = 0; inner < p.count[!scattering]; inner++) {
      const size_t i = scattering ? inner : outer, j = scattering ? outer : inner;
      const mf_rows lines = inside(&p, 0, i, p.grid.lines), pixels = inside(&p, 1, j, p.grid.pixels);
      const size_t run = (pixels.end - pixels.first) * channels, left = j * p.step[1] + pixels.first - p.margin;
      const size_t row = (i * p.count[1] + j) * stride;
      const size_t filled = (lines.end - lines.first) * run < size ? 0 : size - size % MF_LANES;
      for (size_t k = filled; !scattering && k < stride; k += MF_FLOATS) mf_store_f(to + row + k, mf_splat_f(0));
      const size_t in_patch = row + (lines.first * p.side[1] + pixels.first) * channels;
      const size_t in_image = ((i * p.step[0] + lines.first - p.margin) * p.grid.pixels + left) * channels;
      const size_t patch_line = p.side[1] * channels, image_line = p.grid.pixels * channels;
      if (scattering) {
        move_runs(lines.end - lines.first, run, from + in_patch, patch_line, to + in_image, image_line, true);
      } else {
        move_runs(lines.end - lines.first, run, from + in_image, image_line, to + in_patch, patch_line, false);
      }
    }
  }
}

MF_KERNEL void gather(const mf_patches *patches, const float *image, float *tile) {
  visit_patches(patches, image, tile, false);
}

MF_KERNEL void scatter(const mf_patches *patches, const float *tile, float *image) {
  memset(image, 0, mf_grid_size(patches->grid) * sizeof(float));
  visit_patches(patches, tile, image, true);
}

MF_KERNEL void keep_positive(size_t size, const float *gate, float *values) {
  for (size_t j = 0; j < size; j += MF_FLOATS) {
    mf_store_f(values + j, (mf_floats)((mf_ints)mf_load_f(values + j) & (mf_load_f(gate + j) > 0)));
  }
}

MF_KERNEL void bound(size_t size, float *values) {
  for (size_t j = 0; j < size; j += MF_FLOATS)
    mf_store_f(values + j, 1 - 2 / (1 + mf_exp_f(2 * mf_load_f(values + j))));
}

MF_KERNEL void bound_backward(size_t size, const float *values, float *signals) {
  for (size_t j = 0; j < size; j += MF_FLOATS) {
    const mf_floats value = mf_load_f(values + j);
    mf_store_f(signals + j, mf_load_f(signals + j) * (1 - value * value));
  }
}
