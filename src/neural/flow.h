/* The time-conditioned neural spline flow (Durkan, Bekasov, Murray and Papamakarios, 2019): its parts and parameters.
 *
 * From data to noise, a point passes a linear layer and a coupling `layers` times, a last linear layer, and the
 * standardisation by a diagonal Gaussian base. The time network turns a time's features into an embedding, which every
 * coupling and the base network read. All memory is the workspace's. */
#ifndef MF_NEURAL_FLOW_H
#define MF_NEURAL_FLOW_H

#include "neural/mlp.h"

/* A spline's parameters are its bins' widths, their heights, and the slopes at the inner knots. */
enum { MF_FLOW_BINS = 8, MF_SPLINE_PARAMETERS = 3 * MF_FLOW_BINS - 1 };

typedef struct {
  size_t cols, layers, width, blocks;
  size_t features, time_width, time_depth, embedding, base_width;
  float bound;             /* each spline is the identity outside [-bound, bound] */
  float sharpness;         /* multiplies the logits of the bins' widths and heights */
  const int *permutations; /* for each linear layer, the column (from 0) that each place takes; borrowed */
} mf_flow_shape;

/* A run of the flow's dense layers. */
typedef struct {
  mf_layer *layers;
  size_t count;
} mf_flow_stack;

/* hidden += sigmoid(gate(embedding)) * second(relu(first(relu(hidden)))) */
typedef struct {
  const mf_layer *first, *second, *gate;
} mf_flow_block;

/* Keeps the first `kept` columns and bends the `moved` others. The conditioner starts from
 * entry(kept columns) + shift(embedding), runs its blocks, and `exit` gives each moved column's spline in turn. */
typedef struct {
  size_t kept, moved;
  const mf_layer *entry, *shift, *exit;
  mf_flow_block *blocks;
} mf_flow_coupling;

/* A linear layer is y = L U P x + bias. Its parameters are a square matrix, row by row, that holds L below the diagonal
 * (L's own is 1), U above it and the log of U's diagonal on it, and then the bias. */
typedef struct {
  mf_flow_shape shape;
  mf_parameters parameters;
  mf_flow_stack dense;      /* every dense layer: the time network, the base network, then each coupling's */
  mf_flow_stack time, base; /* the base network gives the means, then the log standard deviations */
  mf_flow_coupling *couplings;
  size_t linear; /* the offset of the first linear layer's parameters; the others follow */
} mf_flow;

static inline size_t mf_flow_linear_size(const mf_flow *flow) { return flow->shape.cols * (flow->shape.cols + 1); }

/* The stack as a perceptron that borrows the flow's parameters. Only `time` and `base` can be run; `dense` is the
 * whole flow, to be drawn, trained, mirrored, saved and loaded. */
static inline mf_mlp mf_flow_mlp(const mf_flow *flow, mf_flow_stack stack) {
  return (mf_mlp){.depth = stack.count,
                  .inputs = stack.layers[0].inputs,
                  .outputs = stack.layers[stack.count - 1].outputs,
                  .tile_rows = MF_TILE_ROWS,
                  .loose = flow->linear,
                  .loose_count = (flow->shape.layers + 1) * mf_flow_linear_size(flow),
                  .layers = stack.layers,
                  .parameters = flow->parameters};
}

static inline size_t mf_flow_linear_offset(const mf_flow *flow, size_t layer) {
  return flow->linear + layer * mf_flow_linear_size(flow);
}

/* Lays the flow out. Its parameters have no memory until mf_allocate_parameters(). */
mf_flow mf_plan_flow(mf_flow_shape shape);

/* Draws the dense layers as PyTorch and nflows do. With `identity`, the flow starts as a bare permutation. */
void mf_initialise_flow(mf_flow *flow, bool identity);

#endif
