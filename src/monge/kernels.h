/* The vector arithmetic of assignments and potentials. Tiles are those of cloud/tile.h. Safe in a worker. */
#ifndef MF_MONGE_KERNELS_H
#define MF_MONGE_KERNELS_H

#include "cloud/tile.h"

/* The first item of greatest value, and how far that exceeds the next greatest. */
typedef struct {
  size_t item;
  float lead;
} mf_bid;

/* Where entry (row, col) of a symmetric matrix stands in its packed lower triangle. */
static inline size_t mf_packed(size_t row, size_t col) { return row * (row + 1) / 2 + col; }

typedef struct {
  /* An item's value is its benefit less its price. `count` is a multiple of MF_TILE. */
  mf_bid (*bid)(const float *benefits, const float *prices, size_t count);
  /* Replaces each row of a tile by its softmax. `log_sums` gets each row's log of the sum of exponentials. */
  void (*softmax)(double *tile, size_t cols, double *log_sums);
  void (*softmax_floats)(float *tile, size_t cols);
  /* Turns a tile of derivatives by the `shares` of a softmax into derivatives by its arguments. */
  void (*undo_softmax)(float *slopes, const float *shares, size_t cols);
  /* Each row of the tile `matrices` is a packed positive definite matrix. This replaces it by L D L', with D on the
   * diagonal, and solves its system in place for the same row of `vectors`, unless that is NULL. */
  void (*solve)(double *matrices, double *vectors, size_t order);
  /* One step of Adam (Kingma and Ba, 2015), with a rate for each parameter. `moments` has two a parameter. */
  void (*descend)(float *parameters, float *moments, const float *gradient, const float *rates, float factor,
                  size_t count);
} mf_monge_kernels;

#define MF_MEAN_MEMORY 0.9F
#define MF_SQUARE_MEMORY 0.99F

MF_DECLARE_PATHS(mf_monge_kernels, mf_monge_path);

static inline const mf_monge_kernels *mf_monge(void) { return MF_CURRENT_PATH(mf_monge_path); }

#endif
