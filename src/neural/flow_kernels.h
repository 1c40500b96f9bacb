/* The spline flow's vector kernels.
 *
 * Points travel as columns: MF_FLOW_ROWS values of one variable, MF_FLOW_COLUMN floats after those of the one before,
 * so that a vector's lanes are different points. The conditioners work on the tiles of tile.h. */
#ifndef MF_NEURAL_FLOW_KERNELS_H
#define MF_NEURAL_FLOW_KERNELS_H

#include "base/paths.h"
#include "neural/flow.h"

/* The extra cache line keeps a spline's 23 columns from competing for a few cache sets. */
enum { MF_FLOW_ROWS = MF_TILE_ROWS, MF_FLOW_COLUMN = MF_FLOW_ROWS + MF_LANES };

/* One spline for each of `rows` points. `parameters` has MF_SPLINE_PARAMETERS columns. */
typedef struct {
  size_t rows;
  float bound, sharpness;
  float *parameters;
} mf_flow_splines;

/* constant + own_share * own + others_share * (the sum over k < count of coefficients[k * step] * others' column k) */
typedef struct {
  float constant, own_share, others_share;
  size_t count, step;
  const float *own, *coefficients, *others;
} mf_flow_combination;

/* Row i of a tile of `rows` by `width` belongs to the time in slot i % slots. */
typedef struct {
  size_t rows, slots, width;
} mf_flow_slotted;

typedef struct {
  /* out = spline(in), and log_slopes += log spline'(in) */
  void (*bend)(const mf_flow_splines *splines, const float *in, float *out, float *log_slopes);
  void (*unbend)(const mf_flow_splines *splines, float *column);
  /* For a loss that falls by `weights` with each log slope: turns `gradient` from that at the output into that at `in`,
   * and overwrites the parameters with theirs. */
  void (*bend_gradient)(const mf_flow_splines *splines, const float *in, const float *weights, float *gradient);

  /* `out` may be the combination's own column. */
  void (*combine)(const mf_flow_combination *combination, float *out);
  /* totals[k] += the inner product of `column` and others' column k */
  void (*add_products)(const float *column, const float *others, size_t count, float *totals);

  /* hidden += the slot's shift; active = relu(hidden) */
  void (*add_shifts)(mf_flow_slotted shape, const float *shifts, float *hidden, float *active);
  /* gates = sigmoid(gates); hidden += the slot's gate * term; active = relu(hidden) */
  void (*add_gated)(mf_flow_slotted shape, float *gates, const float *term, float *hidden, float *active);
  /* Given the gradient at `hidden`, these give that at the shifts, and those at the gates' logits and the term. */
  void (*shift_gradient)(mf_flow_slotted shape, const float *at_hidden, float *at_shifts);
  void (*gated_gradient)(mf_flow_slotted shape, const float *gates, const float *at_hidden, float *term,
                         float *at_gates);

  /* Moves each of `size` values, a multiple of MF_LANES, towards zero by at most `amount`. */
  void (*shrink)(size_t size, float amount, float *values);
} mf_flow_kernels;

MF_DECLARE_PATHS(mf_flow_kernels, mf_flow);

#endif
