#include "neural/flow.h"

#include "base/workspace.h"

static const mf_layer *add_dense(mf_flow *flow, size_t inputs, size_t outputs) {
  mf_layer *layer = &flow->dense.layers[flow->dense.count++];
  *layer = mf_add_layer(&flow->parameters, inputs, outputs, false);
  return layer;
}

static mf_flow_stack add_stack(mf_flow *flow, size_t inputs, size_t width, size_t depth, size_t outputs) {
  const mf_flow_stack stack = {flow->dense.layers + flow->dense.count, depth + 1};
  for (size_t k = 0; k <= depth; k++) add_dense(flow, k == 0 ? inputs : width, k == depth ? outputs : width);
  return stack;
}

static mf_flow_coupling add_coupling(mf_flow *flow, size_t layer) {
  const mf_flow_shape *shape = &flow->shape;
  /* Odd columns make the larger half alternate. A single column always moves, and its conditioner reads a zero. */
  mf_flow_coupling coupling = {.moved = mf_max_size(1, (shape->cols + 1 - layer % 2) / 2)};
  coupling.kept = shape->cols - coupling.moved;
  coupling.entry = add_dense(flow, mf_max_size(1, coupling.kept), shape->width);
  coupling.shift = add_dense(flow, shape->embedding, shape->width);
  coupling.blocks = MF_NEW(mf_flow_block, shape->blocks);
  for (size_t b = 0; b < shape->blocks; b++) {
    coupling.blocks[b].first = add_dense(flow, shape->width, shape->width);
    coupling.blocks[b].second = add_dense(flow, shape->width, shape->width);
    coupling.blocks[b].gate = add_dense(flow, shape->embedding, shape->width);
  }
  coupling.exit = add_dense(flow, shape->width, coupling.moved * MF_SPLINE_PARAMETERS);
  return coupling;
}

mf_flow mf_plan_flow(mf_flow_shape shape) {
  mf_flow flow = {.shape = shape};
  flow.dense.layers = MF_NEW(mf_layer, shape.time_depth + 3 + shape.layers * (3 + 3 * shape.blocks));
  flow.time = add_stack(&flow, shape.features, shape.time_width, shape.time_depth, shape.embedding);
  flow.base = add_stack(&flow, shape.embedding, shape.base_width, 1, 2 * shape.cols);
  flow.couplings = MF_NEW(mf_flow_coupling, shape.layers);
  for (size_t layer = 0; layer < shape.layers; layer++) flow.couplings[layer] = add_coupling(&flow, layer);
  flow.linear = mf_add_values(&flow.parameters, (shape.layers + 1) * mf_flow_linear_size(&flow));
  return flow;
}

static void draw_layer(mf_flow *flow, const mf_layer *layer, double bound) {
  mf_initialise_layer(layer, &flow->parameters, bound, bound);
}

void mf_initialise_flow(mf_flow *flow, bool identity) {
  const double nearly_zero = 1e-3;
  mf_mlp dense = mf_flow_mlp(flow, flow->dense);
  mf_initialise_mlp(&dense, true);
  for (size_t layer = 0; layer < flow->shape.layers; layer++) {
    const mf_flow_coupling *coupling = &flow->couplings[layer];
    for (size_t b = 0; b < flow->shape.blocks; b++) draw_layer(flow, coupling->blocks[b].second, nearly_zero);
    if (identity) draw_layer(flow, coupling->exit, 0);
  }
  if (identity) draw_layer(flow, &flow->base.layers[flow->base.count - 1], 0);
}
