#include "neural/flow_tile.h"

#include "base/workspace.h"
#include "neural/flow_steps.h"

#include <math.h>
#include <string.h>

static float *new_columns(size_t count) { return MF_ZEROS(float, count *MF_FLOW_COLUMN); }

static float *new_tile(size_t width) { return mf_new_tile(MF_FLOW_ROWS, width); }

static mf_coupling_trace new_coupling_trace(const mf_flow_shape *shape, const mf_flow_coupling *coupling) {
  const size_t width = shape->width, outputs = coupling->exit->outputs;
  const mf_coupling_trace trace = {new_tile(coupling->entry->inputs), new_tile(width),
                                   MF_NEW(mf_block_trace, shape->blocks), new_columns(outputs), new_tile(outputs)};
  for (size_t b = 0; b < shape->blocks; b++) {
    trace.blocks[b] = (mf_block_trace){new_tile(width), new_tile(width), new_tile(width), new_tile(width)};
  }
  return trace;
}

mf_flow_tile *mf_new_flow_tile(const mf_flow *flow) {
  const mf_flow_shape *shape = &flow->shape;
  mf_flow_tile *tile = MF_ZEROS(mf_flow_tile, 1);
  const mf_mlp time = mf_flow_mlp(flow, flow->time), base = mf_flow_mlp(flow, flow->base);
  tile->time = *mf_new_passes(&time, 1);
  tile->base = *mf_new_passes(&base, 1);
  tile->features = tile->time.values[0];
  tile->base.values[0] = tile->time.values[time.depth];
  tile->base.signals[0] = tile->time.signals[time.depth];
  tile->linears = MF_NEW(mf_linear_trace, shape->layers + 1);
  for (size_t layer = 0; layer <= shape->layers; layer++) {
    tile->linears[layer] =
        (mf_linear_trace){new_columns(shape->cols), new_columns(shape->cols), new_columns(shape->cols)};
  }
  tile->couplings = MF_NEW(mf_coupling_trace, shape->layers);
  for (size_t layer = 0; layer < shape->layers; layer++) {
    tile->couplings[layer] = new_coupling_trace(shape, &flow->couplings[layer]);
    if (layer < 2) tile->at_kept[layer] = new_tile(flow->couplings[layer].entry->inputs);
  }
  tile->points = new_columns(shape->cols);
  tile->at_points = new_columns(shape->cols);
  tile->spare_columns = new_columns(shape->cols);
  tile->at_hidden = new_tile(shape->width);
  tile->spare_hidden = new_tile(shape->width);
  tile->spare_slots = new_tile(shape->width);
  return tile;
}

static void run_stack(const mf_flow *flow, mf_flow_stack stack, const mf_pass *pass, size_t rows) {
  const mf_mlp network = mf_flow_mlp(flow, stack);
  mf_mlp_forward(&network, pass, rows, pass->values[0]);
}

static void stack_gradient(const mf_flow *flow, mf_flow_stack stack, const mf_pass *pass, size_t rows,
                           size_t input_rows, float *gradient) {
  const mf_mlp network = mf_flow_mlp(flow, stack);
  mf_add_mlp_gradient(&network, pass, rows, input_rows, gradient);
}

/* The base's means and log standard deviations, a row for each of `slots`. */
typedef struct {
  size_t slots, stride;
  const float *means, *log_spreads;
} gaussian_base;

static gaussian_base view_base(const mf_flow *flow, const mf_flow_tile *tile) {
  const float *means = tile->base.values[flow->base.count];
  return (gaussian_base){tile->share > 0 ? 1 : tile->slots, mf_stride(2 * flow->shape.cols), means,
                         means + flow->shape.cols};
}

static gaussian_base read_times(const mf_flow *flow, mf_flow_tile *tile) {
  run_stack(flow, flow->time, &tile->time, tile->slots);
  run_stack(flow, flow->base, &tile->base, tile->slots);
  const gaussian_base base = view_base(flow, tile);
  if (tile->share > 0) {
    float *first = tile->base.values[flow->base.count];
    for (size_t j = 0; j < base.stride; j++) first[j] += tile->share * (first[base.stride + j] - first[j]);
  }
  return base;
}

void mf_flow_to_noise(const mf_flow *flow, mf_flow_tile *tile) {
  const float log_root_two_pi = 0.91893853F;
  const size_t layers = flow->shape.layers, cols = flow->shape.cols;
  const gaussian_base base = read_times(flow, tile);
  float constant = -log_root_two_pi * (float)cols;
  memset(tile->log_densities, 0, sizeof tile->log_densities);
  for (size_t layer = 0; layer < layers; layer++) {
    constant += mf_apply_linear(flow, layer, tile);
    mf_apply_coupling(flow, layer, tile);
  }
  constant += mf_apply_linear(flow, layers, tile);
  for (size_t j = 0; j < cols; j++) {
    const float *in = mf_flow_column(tile->linears[layers].out, j);
    float *noise = mf_flow_column(tile->points, j);
    for (size_t slot = 0; slot < base.slots; slot++) {
      const float mean = base.means[slot * base.stride + j], log_spread = base.log_spreads[slot * base.stride + j];
      const float precision = expf(-log_spread);
      for (size_t i = slot; i < tile->rows; i += base.slots) {
        noise[i] = (in[i] - mean) * precision;
        tile->log_densities[i] -= log_spread + 0.5F * noise[i] * noise[i];
      }
    }
  }
  for (size_t i = 0; i < tile->rows; i++) tile->log_densities[i] += constant;
}

void mf_flow_from_noise(const mf_flow *flow, mf_flow_tile *tile) {
  const gaussian_base base = read_times(flow, tile);
  for (size_t j = 0; j < flow->shape.cols; j++) {
    float *column = mf_flow_column(tile->points, j);
    for (size_t slot = 0; slot < base.slots; slot++) {
      const float mean = base.means[slot * base.stride + j], spread = expf(base.log_spreads[slot * base.stride + j]);
      for (size_t i = slot; i < tile->rows; i += base.slots) column[i] = mean + spread * column[i];
    }
  }
  mf_undo_linear(flow, flow->shape.layers, tile);
  for (size_t layer = flow->shape.layers; layer-- > 0;) {
    mf_undo_coupling(flow, layer, tile);
    mf_undo_linear(flow, layer, tile);
  }
}

/* Starts the way back: sets the gradients at the last linear layer's output and at the base network's. */
static void base_gradient(const mf_flow *flow, mf_flow_tile *tile) {
  const size_t cols = flow->shape.cols;
  const gaussian_base base = view_base(flow, tile);
  float *at_base = tile->base.signals[flow->base.count];
  memset(tile->at_points, 0, cols * MF_FLOW_COLUMN * sizeof(float));
  for (size_t j = 0; j < cols; j++) {
    const float *noise = mf_flow_column(tile->points, j);
    float *at_column = mf_flow_column(tile->at_points, j);
    for (size_t slot = 0; slot < base.slots; slot++) {
      const float precision = expf(-base.log_spreads[slot * base.stride + j]);
      float at_mean = 0, at_log_spread = 0;
      for (size_t i = slot; i < tile->rows; i += base.slots) {
        at_column[i] = tile->weights[i] * noise[i] * precision;
        at_mean -= at_column[i];
        at_log_spread += tile->weights[i] * (1 - noise[i] * noise[i]);
      }
      at_base[slot * base.stride + j] = at_mean;
      at_base[slot * base.stride + cols + j] = at_log_spread;
    }
  }
}

double mf_flow_gradient(const mf_flow *flow, mf_flow_tile *tile, float *gradient) {
  mf_flow_to_noise(flow, tile);
  base_gradient(flow, tile);
  stack_gradient(flow, flow->base, &tile->base, tile->slots, tile->slots, gradient);
  mf_linear_gradient(flow, flow->shape.layers, tile, gradient);
  for (size_t layer = flow->shape.layers; layer-- > 0;) {
    mf_coupling_gradient(flow, layer, tile, gradient);
    mf_linear_gradient(flow, layer, tile, gradient);
  }
  stack_gradient(flow, flow->time, &tile->time, tile->slots, 0, gradient);
  double loss = 0;
  for (size_t i = 0; i < tile->rows; i++) loss -= (double)tile->weights[i] * (double)tile->log_densities[i];
  return loss;
}
