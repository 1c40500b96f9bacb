/* The vector kernels under the layers and optimisers. Tiles and padding are as in tile.h. */
#ifndef MF_NEURAL_KERNELS_H
#define MF_NEURAL_KERNELS_H

#include "base/paths.h"
#include "neural/tile.h"

/* out (rows by width) = left (rows by depth) times right (depth by width), plus `bias`, kept only where the tile `gate`
 * is positive, then as `flags` say. `bias` and `gate` may be NULL. `right_transposed` holds the same matrix as `right`. */
typedef struct {
  size_t rows, depth, width;
  const float *left, *right, *right_transposed, *bias, *gate;
  float *out;
  int flags;
} mf_multiplication;

/* One step of Adam, or of RMSprop if `mean` is NULL: values -= rate * mean / (sqrt(square) + floor). */
typedef struct {
  float *values, *mean, *square;
  const float *gradient;
  float mean_decay, square_decay, rate, floor;
} mf_descent;

typedef struct {
  void (*multiply)(const mf_multiplication *product);
  /* out (left_width by right_width) += left' right */
  void (*add_cross_product)(size_t rows, const float *left, size_t left_width, const float *right, size_t right_width,
                            float *out);
  /* total += the tile's rows, each times its share, or once if `shares` is NULL */
  void (*add_rows)(size_t rows, const float *tile, size_t width, const float *shares, float *total);
  /* to = keep * to + share * from */
  void (*blend)(size_t size, float keep, float *to, float share, const float *from);
  /* zeroes the entries smaller in size than `least` */
  void (*drop_below)(size_t size, float least, float *values);
  double (*sum_of_squares)(size_t size, const float *values);
  void (*descend)(const mf_descent *descent, size_t first, size_t end);
  /* Copies an image's patches into consecutive rows of `tile`; sets an image to the sum of its patches there. */
  void (*gather)(const mf_patches *patches, const float *image, float *tile);
  void (*scatter)(const mf_patches *patches, const float *tile, float *image);
  /* zeroes the entries at which `gate`, which may be `values`, is not positive */
  void (*keep_positive)(size_t size, const float *gate, float *values);
  /* values = tanh(values); and the way back through it, signals *= 1 - values^2 */
  void (*bound)(size_t size, float *values);
  void (*bound_backward)(size_t size, const float *values, float *signals);
} mf_neural_kernels;

MF_DECLARE_PATHS(mf_neural_kernels, mf_neural);

#endif
