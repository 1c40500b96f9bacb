/* Tiles: the single-precision matrices on which networks work.
 *
 * A tile holds one observation after another: entry j of row i is tile[i * mf_stride(width) + j]. It has any number of
 * rows, and 64 to 128 suit the cache best. The entries between `width` and the stride are padding, which must be zero:
 * take tiles from mf_new_tile(), keep each to one width and write nothing else there. The products skip zeros in the
 * tile that they read, so a tile that has passed a ReLU costs about half as much as a full one. */
#ifndef MF_NEURAL_TILE_H
#define MF_NEURAL_TILE_H

#include "base/matrix.h"

#include <stdbool.h>

/* Every stride and every array's size is a multiple of MF_LANES, the widest vector. */
enum { MF_LANES = 16, MF_TILE_ROWS = 128 };

/* How a result reaches its tile. MF_ADD adds it to what the tile holds, and MF_RELU then clips the total at zero. */
enum { MF_ADD = 1, MF_RELU = 2 };

typedef float mf_four_floats __attribute__((vector_size(16)));

/* The rows from `first` up to, but not including, `end`. */
typedef struct {
  size_t first, end;
} mf_rows;

/* A row read as an image: line after line of pixels, each pixel's channels together. A table's row is one pixel. */
typedef struct {
  size_t lines, pixels, channels;
} mf_grid;

/* Equal patches of an image, `count` of them along each axis: first across lines, then along them. The first starts
 * `margin` pixels outside the image, where values are zero. As a row of a tile, a patch is laid out like an image. */
typedef struct {
  mf_grid grid;
  size_t count[2], side[2], step[2], margin;
} mf_patches;

static inline size_t mf_grid_size(mf_grid grid) { return grid.lines * grid.pixels * grid.channels; }
static inline size_t mf_patch_size(const mf_patches *p) { return p->side[0] * p->side[1] * p->grid.channels; }

/* Beyond 64 entries, a row takes an odd number of cache lines, so that rows do not compete for a few cache sets. */
static inline size_t mf_stride(size_t width) {
  const size_t lines = mf_blocks(width, MF_LANES);
  return MF_LANES * (lines > 4 ? lines | 1 : lines);
}

/* Main thread only. */
float *mf_new_tile(size_t rows, size_t width);

/* to[j * to_stride + i] = from[i * from_stride + j], for lane-wise work across a tile's rows and the way back. */
void mf_transpose(size_t rows, size_t cols, const float *from, size_t from_stride, float *to, size_t to_stride);

#endif
