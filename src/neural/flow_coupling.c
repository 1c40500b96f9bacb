/* The couplings and their residual conditioners. */
#include "neural/flow_steps.h"

#include <math.h>
#include <string.h>

/* A conditioner reads nothing beyond this, so that a remote point cannot overflow a spline. */
static float input_limit(const mf_flow *flow) { return 4 * flow->shape.bound; }

static const float *embedding(const mf_flow *flow, const mf_flow_tile *tile) {
  return tile->time.values[flow->time.count];
}

static mf_flow_splines splines_of(const mf_flow *flow, const mf_flow_tile *tile, size_t layer, size_t moved) {
  return (mf_flow_splines){tile->rows, flow->shape.bound, flow->shape.sharpness,
                           mf_flow_column(tile->couplings[layer].splines, moved * MF_SPLINE_PARAMETERS)};
}

/* Runs the conditioner up to the input of its exit, for the `slots` embeddings at `times`. */
static void run_hidden(const mf_flow *flow, size_t layer, mf_flow_tile *tile, const float *times, size_t slots,
                       float *hidden) {
  const mf_flow_kernels *kernels = MF_CURRENT_PATH(mf_flow);
  const mf_parameters *parameters = &flow->parameters;
  const mf_flow_coupling *coupling = &flow->couplings[layer];
  const mf_coupling_trace *trace = &tile->couplings[layer];
  const mf_flow_slotted shape = {tile->rows, slots, flow->shape.width};
  mf_forward(coupling->entry, parameters, tile->rows, trace->kept, hidden, 0);
  mf_forward(coupling->shift, parameters, slots, times, tile->spare_slots, 0);
  kernels->add_shifts(shape, tile->spare_slots, hidden, trace->blocks[0].active);
  for (size_t b = 0; b < flow->shape.blocks; b++) {
    const mf_flow_block *block = &coupling->blocks[b];
    const mf_block_trace *seen = &trace->blocks[b];
    mf_forward(block->first, parameters, tile->rows, seen->active, seen->inner, MF_RELU);
    mf_forward(block->second, parameters, tile->rows, seen->inner, seen->term, 0);
    mf_forward(block->gate, parameters, slots, times, seen->gates, 0);
    float *active = b + 1 < flow->shape.blocks ? trace->blocks[b + 1].active : tile->spare_hidden;
    kernels->add_gated(shape, seen->gates, seen->term, hidden, active);
  }
}

/* Sets the trace's splines from the kept columns of `points`. */
static void condition(const mf_flow *flow, size_t layer, mf_flow_tile *tile, const float *points) {
  const mf_flow_coupling *coupling = &flow->couplings[layer];
  const mf_coupling_trace *trace = &tile->couplings[layer];
  const size_t kept_stride = mf_stride(coupling->entry->inputs), outputs = coupling->exit->outputs;
  const float limit = input_limit(flow);
  for (size_t j = 0; j < coupling->kept; j++) {
    for (size_t i = 0; i < tile->rows; i++) {
      const float x = points[j * MF_FLOW_COLUMN + i];
      trace->kept[i * kept_stride + j] = fabsf(x) < limit ? x : copysignf(limit, x);
    }
  }
  run_hidden(flow, layer, tile, embedding(flow, tile), tile->share > 0 ? 1 : tile->slots, trace->hidden);
  if (tile->share > 0) {
    /* The exit is linear, so blending its inputs blends the splines' parameters. */
    float *later = tile->at_hidden;
    run_hidden(flow, layer, tile, embedding(flow, tile) + mf_stride(flow->shape.embedding), 1, later);
    MF_CURRENT_PATH(mf_neural)->blend(tile->rows * mf_stride(flow->shape.width), 1 - tile->share, trace->hidden,
                                      tile->share, later);
  }
  mf_forward(coupling->exit, &flow->parameters, tile->rows, trace->hidden, trace->outputs, 0);
  mf_transpose(tile->rows, outputs, trace->outputs, mf_stride(outputs), trace->splines, MF_FLOW_COLUMN);
}

void mf_apply_coupling(const mf_flow *flow, size_t layer, mf_flow_tile *tile) {
  const mf_flow_coupling *coupling = &flow->couplings[layer];
  float *in = tile->linears[layer].out;
  condition(flow, layer, tile, in);
  memcpy(tile->points, in, coupling->kept * MF_FLOW_COLUMN * sizeof(float));
  for (size_t m = 0; m < coupling->moved; m++) {
    const mf_flow_splines splines = splines_of(flow, tile, layer, m);
    const size_t j = coupling->kept + m;
    MF_CURRENT_PATH(mf_flow)->bend(&splines, mf_flow_column(in, j), mf_flow_column(tile->points, j),
                                   tile->log_densities);
  }
}

void mf_undo_coupling(const mf_flow *flow, size_t layer, mf_flow_tile *tile) {
  const mf_flow_coupling *coupling = &flow->couplings[layer];
  condition(flow, layer, tile, tile->points);
  for (size_t m = 0; m < coupling->moved; m++) {
    const mf_flow_splines splines = splines_of(flow, tile, layer, m);
    MF_CURRENT_PATH(mf_flow)->unbend(&splines, mf_flow_column(tile->points, coupling->kept + m));
  }
}

/* For a layer that reads the embedding, given the gradient at its output in `spare_slots`. */
static void pass_to_embedding(const mf_flow *flow, const mf_layer *layer, mf_flow_tile *tile, float *gradient) {
  mf_add_gradient(layer, tile->slots, embedding(flow, tile), tile->spare_slots, NULL, gradient);
  mf_backward(layer, &flow->parameters, tile->slots, tile->spare_slots, NULL, tile->time.signals[flow->time.count],
              MF_ADD);
}

/* Carries `at_hidden` from the exit back to the entry. */
static void hidden_gradient(const mf_flow *flow, size_t layer, mf_flow_tile *tile, float *gradient) {
  const mf_flow_kernels *kernels = MF_CURRENT_PATH(mf_flow);
  const mf_flow_coupling *coupling = &flow->couplings[layer];
  const mf_flow_slotted shape = {tile->rows, tile->slots, flow->shape.width};
  for (size_t b = flow->shape.blocks; b-- > 0;) {
    const mf_flow_block *block = &coupling->blocks[b];
    const mf_block_trace *seen = &tile->couplings[layer].blocks[b];
    float *at_term = seen->term, *at_inner = tile->spare_hidden;
    kernels->gated_gradient(shape, seen->gates, tile->at_hidden, at_term, tile->spare_slots);
    pass_to_embedding(flow, block->gate, tile, gradient);
    mf_add_gradient(block->second, tile->rows, seen->inner, at_term, NULL, gradient);
    mf_backward(block->second, &flow->parameters, tile->rows, at_term, seen->inner, at_inner, 0);
    mf_add_gradient(block->first, tile->rows, seen->active, at_inner, NULL, gradient);
    mf_backward(block->first, &flow->parameters, tile->rows, at_inner, seen->active, tile->at_hidden, MF_ADD);
  }
  kernels->shift_gradient(shape, tile->at_hidden, tile->spare_slots);
  pass_to_embedding(flow, coupling->shift, tile, gradient);
}

void mf_coupling_gradient(const mf_flow *flow, size_t layer, mf_flow_tile *tile, float *gradient) {
  const mf_flow_coupling *coupling = &flow->couplings[layer];
  const mf_coupling_trace *trace = &tile->couplings[layer];
  const size_t kept_stride = mf_stride(coupling->entry->inputs), outputs = coupling->exit->outputs;
  for (size_t m = 0; m < coupling->moved; m++) {
    const mf_flow_splines splines = splines_of(flow, tile, layer, m);
    const size_t j = coupling->kept + m;
    MF_CURRENT_PATH(mf_flow)->bend_gradient(&splines, mf_flow_column(tile->linears[layer].out, j), tile->weights,
                                            mf_flow_column(tile->at_points, j));
  }
  mf_transpose(outputs, tile->rows, trace->splines, MF_FLOW_COLUMN, trace->outputs, mf_stride(outputs));
  mf_add_gradient(coupling->exit, tile->rows, trace->hidden, trace->outputs, NULL, gradient);
  mf_backward(coupling->exit, &flow->parameters, tile->rows, trace->outputs, NULL, tile->at_hidden, 0);
  hidden_gradient(flow, layer, tile, gradient);

  float *at_kept = tile->at_kept[layer % 2];
  const float limit = input_limit(flow);
  mf_add_gradient(coupling->entry, tile->rows, trace->kept, tile->at_hidden, NULL, gradient);
  mf_backward(coupling->entry, &flow->parameters, tile->rows, tile->at_hidden, NULL, at_kept, 0);
  for (size_t j = 0; j < coupling->kept; j++) {
    for (size_t i = 0; i < tile->rows; i++) {
      const size_t at = i * kept_stride + j;
      if (fabsf(trace->kept[at]) < limit) tile->at_points[j * MF_FLOW_COLUMN + i] += at_kept[at];
    }
  }
}
