/* The training loop of every network: ratios, EPT's two networks and the spline flow. A model gives each of its
 * trainers an objective, and decides between calls of mf_train() whether to go on. Main thread only. */
#ifndef MF_NEURAL_TRAINER_H
#define MF_NEURAL_TRAINER_H

#include "neural/optimiser.h"
#include "neural/selection.h"

/* The most updates that an objective is asked to prepare at once. Only trainers side by side get more than one. */
enum { MF_UPDATES_AHEAD = 10 };

/* Some `rows` of the batch of the prepared update number `update`. */
typedef struct {
  size_t update;
  mf_rows rows;
  int thread;
} mf_batch_part;

typedef struct mf_trainer mf_trainer;

typedef struct {
  void *context;
  size_t tile_rows; /* the most rows of a batch that `add_gradient` takes at once */
  /* On the main thread: readies the batches of the next `updates`, or returns false to stop. */
  bool (*prepare)(void *context, mf_trainer *trainer, size_t updates);
  /* In a worker: adds the part's gradient to `gradient`, and returns its share of the loss. */
  double (*add_gradient)(const void *context, const mf_trainer *trainer, mf_batch_part part, float *gradient);
  /* NULL, or in a worker after each step: draws the parameters towards a simpler model. */
  void (*shrink)(void *context);
} mf_objective;

struct mf_trainer {
  mf_mlp network;
  mf_objective objective;
  mf_optimiser optimiser;
  size_t batch, tiles, blocks;
  float *gradient; /* each block's part in turn; the first becomes the total */
  double *losses;  /* one a block */
  mf_pass *passes; /* one a thread, for a network that runs as a perceptron */
  double sparsity; /* the pull on the first layer's weak directions, as a share of the rate */
  mf_selection selection;
  mf_mlp average;               /* if `memory` is positive, of the parameters over about that many updates */
  double memory, memory_growth; /* the latter is added with each update */
  size_t updates;               /* in the last call of mf_train(), with their least and total loss */
  double least_loss, total_loss;
  int threads;
};

/* Trains `network` in place. */
mf_trainer mf_new_trainer(mf_mlp network, mf_objective objective, mf_optimiser_kind kind, size_t batch, double rate,
                          int threads);

/* How to start and train a perceptron. */
typedef struct {
  mf_shape shape;
  size_t batch; /* rows of each sample in an update */
  double rate, sparsity;
  const float *start;           /* saved parameters, or NULL to draw them */
  mf_matrix initial_directions; /* as columns, for the first layer; with none it starts at random */
  mf_optimiser_kind optimiser;
  bool random_output; /* or else the network starts by outputting zero */
} mf_training;

/* A tile of a batch holds the same rows of each of `samples` samples, which sets the objective's `tile_rows`. */
mf_trainer mf_new_mlp_trainer(const mf_training *training, mf_objective objective, size_t samples, int threads);

/* From now on, keeps an average of the parameters, which is free of the noise of single steps. */
void mf_keep_average(mf_trainer *trainer, double memory, double memory_growth);

/* Leaves the gradient of a prepared update in trainer->gradient, and returns its loss. */
double mf_batch_gradient(mf_trainer *trainer, size_t update);

/* Takes up to `updates` steps with each of `count` trainers, and returns their mean loss. Several trainers have one
 * thread each, and share out `threads`. */
double mf_train(mf_trainer *trainers, size_t count, size_t updates, int threads);

/* A perceptron's losses are near 1 or below when it outputs zero, on data of unit scale. */
static inline bool mf_has_diverged(double loss) { return !(loss < 1e4 && loss > -1e30); }

#endif
