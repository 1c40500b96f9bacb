/* A multilayer perceptron: layers of any kind, with a ReLU after each but the last. */
#ifndef MF_NEURAL_MLP_H
#define MF_NEURAL_MLP_H

#include "neural/kinds.h"
#include "neural/points.h"

/* `grids` has depth + 1 entries, from the input's to the output's. A `bounded` network ends with tanh. */
typedef struct {
  size_t depth;
  const mf_grid *grids;
  const int *kinds;
  bool bounded;
} mf_shape;

typedef struct {
  size_t depth, inputs, outputs;
  size_t tile_rows, products; /* the most rows in a pass, and the multiplications for each */
  size_t loose, loose_count;  /* the offset and number of any parameters that belong to no layer */
  bool bounded;
  mf_layer *layers;
  mf_parameters parameters;
  float *usually_on; /* NULL, or a row that is 1 for the units of the last hidden layer that most inputs switch on */
} mf_mlp;

/* All parameters start at zero. */
mf_mlp mf_new_mlp(mf_shape shape);

/* Draws each layer as PyTorch does, but leaves the last at zero unless `random_output`. */
void mf_initialise_mlp(mf_mlp *network, bool random_output);

/* The same layers, with a copy of the parameters. */
mf_mlp mf_copy_mlp(const mf_mlp *network);

void mf_mirror_mlp(mf_mlp *network, int threads);

/* The saved layers one after another, then the loose parameters. `values` is the network's own, or a gradient. */
size_t mf_saved_mlp_size(const mf_mlp *network);
void mf_save_mlp(const mf_mlp *network, const float *values, float *saved);
void mf_load_mlp(mf_mlp *network, const float *saved);

/* One thread's tiles. Index 0 is the input and `depth` the output; `signals` are derivatives with respect to
 * `values`, and `tangents` serve the gradient penalty. `usual` and `scratch` are single rows, as wide as the output and
 * the input of the last hidden layer. */
typedef struct {
  float **values, **signals, **tangents, *usual, *scratch;
  mf_patch_room room;
} mf_pass;

mf_pass *mf_new_passes(const mf_mlp *network, int threads);

/* Fills the values from 1 on. `input` is any tile, such as the pass's values[0]. */
void mf_mlp_forward(const mf_mlp *network, const mf_pass *pass, size_t rows, const float *input);

/* Deep units are on for nearly all inputs or for nearly none, and mf_mlp_slopes() pays only for the exceptions. This
 * finds the rule, from fixed probes, so that no row's rounding depends on other rows. A stale rule costs only time. */
void mf_find_usual_units(const mf_mlp *network, const mf_pass *pass);

/* Carries back a signal of one, so that signals[0] holds the gradient of a single output. With
 * `usually_on`, the last hidden layer's signals are left as their differences from the pass's `usual`. */
void mf_mlp_slopes(const mf_mlp *network, const mf_pass *pass, size_t rows, size_t input_rows);

/* After the forward pass on values[0], carries the output's signal back, for the first `input_rows` rows as far as
 * the input, and adds the parameters' gradient. */
void mf_add_mlp_gradient(const mf_mlp *network, const mf_pass *pass, size_t rows, size_t input_rows, float *gradient);

/* Called in a worker for each tile of `rows`, after its forward pass. */
typedef void mf_tile_task(void *context, const mf_pass *pass, mf_rows rows);

/* Runs the network over all `points`, with a pass for each thread, and polls for interrupts. Main thread only. */
void mf_run_mlp(const mf_mlp *network, const mf_pass *passes, int threads, const mf_points *points, mf_tile_task *task,
                void *context);

/* Writes a row of `outputs` for each point and, unless `slopes` is NULL, the gradient of the single output. */
void mf_evaluate_mlp(const mf_mlp *network, const mf_pass *passes, int threads, const mf_points *points,
                     mf_points *outputs, mf_points *slopes);

#endif
