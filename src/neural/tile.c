#include "neural/tile.h"

#include "base/workspace.h"

#include <string.h>

float *mf_new_tile(size_t rows, size_t width) { return mf_allocate_zeros(rows * mf_stride(width), sizeof(float)); }

/* Interleaving twice transposes, in a form that compilers turn into eight shuffles. */
static inline void transpose_four(const float *from, size_t from_stride, float *to, size_t to_stride) {
  mf_four_floats a, b, c, d;
  memcpy(&a, from, sizeof a);
  memcpy(&b, from + from_stride, sizeof b);
  memcpy(&c, from + 2 * from_stride, sizeof c);
  memcpy(&d, from + 3 * from_stride, sizeof d);
  const mf_four_floats p = {a[0], c[0], a[1], c[1]}, q = {a[2], c[2], a[3], c[3]};
  const mf_four_floats r = {b[0], d[0], b[1], d[1]}, s = {b[2], d[2], b[3], d[3]};
  a = (mf_four_floats){p[0], r[0], p[1], r[1]};
  b = (mf_four_floats){p[2], r[2], p[3], r[3]};
  c = (mf_four_floats){q[0], s[0], q[1], s[1]};
  d = (mf_four_floats){q[2], s[2], q[3], s[3]};
  memcpy(to, &a, sizeof a);
  memcpy(to + to_stride, &b, sizeof b);
  memcpy(to + 2 * to_stride, &c, sizeof c);
  memcpy(to + 3 * to_stride, &d, sizeof d);
}

void mf_transpose(size_t rows, size_t cols, const float *from, size_t from_stride, float *to, size_t to_stride) {
  const size_t whole_rows = rows - rows % 4, whole_cols = cols - cols % 4, band = 64;
  for (size_t top = 0; top < whole_rows; top += band) {
    for (size_t j = 0; j < whole_cols; j += 4) {
      for (size_t i = top; i < mf_min_size(whole_rows, top + band); i += 4) {
        transpose_four(from + i * from_stride + j, from_stride, to + j * to_stride + i, to_stride);
      }
    }
  }
  for (size_t i = 0; i < rows; i++) {
    for (size_t j = i < whole_rows ? whole_cols : 0; j < cols; j++) to[j * to_stride + i] = from[i * from_stride + j];
  }
}
