#include "neural/trainer.h"

#include "base/progress.h"
#include "base/threads.h"
#include "base/workspace.h"

#include <math.h>
#include <string.h>

/* How many updates pass before the usual units are found again. */
enum { UPDATES_A_SURVEY = 8 };

mf_trainer mf_new_trainer(mf_mlp network, mf_objective objective, mf_optimiser_kind kind, size_t batch, double rate,
                          int threads) {
  const size_t tiles = mf_blocks(batch, objective.tile_rows);
  /* Blocks depend on the batch, never on the threads. Each costs two passes over the parameters, so beyond a pair they
   * take four tiles or more. */
  size_t blocks = mf_min_size(2, tiles);
  while (blocks < 16 && 8 * blocks <= tiles) blocks *= 2;
  return (mf_trainer){.network = network,
                      .objective = objective,
                      .optimiser = mf_new_optimiser(kind, &network, rate),
                      .batch = batch,
                      .tiles = tiles,
                      .blocks = blocks,
                      .gradient = mf_allocate(blocks * network.parameters.size, sizeof(float)),
                      .losses = MF_NEW(double, blocks),
                      .threads = threads};
}

mf_trainer mf_new_mlp_trainer(const mf_training *training, mf_objective objective, size_t samples, int threads) {
  mf_mlp network = mf_new_mlp(training->shape);
  if (training->start) {
    mf_load_mlp(&network, training->start);
  } else {
    mf_initialise_mlp(&network, training->random_output);
    mf_start_along(network.layers, &network.parameters, training->initial_directions);
  }
  objective.tile_rows = network.tile_rows / samples;
  mf_trainer trainer =
      mf_new_trainer(network, objective, training->optimiser, training->batch, training->rate, threads);
  trainer.passes = mf_new_passes(&network, threads);
  trainer.sparsity = training->sparsity;
  if (trainer.sparsity > 0) trainer.selection = mf_new_selection(network.layers);
  return trainer;
}

void mf_keep_average(mf_trainer *trainer, double memory, double memory_growth) {
  trainer->average = mf_copy_mlp(&trainer->network);
  trainer->memory = memory;
  trainer->memory_growth = memory_growth;
}

typedef struct {
  mf_trainer *trainers;
  size_t update; /* the one under way, or for trainers side by side how many to take */
} batch_job;

static void run_block(void *context, size_t block, int thread) {
  const batch_job *job = context;
  const mf_trainer *trainer = job->trainers;
  float *gradient = trainer->gradient + block * trainer->network.parameters.size;
  memset(gradient, 0, trainer->network.parameters.size * sizeof(float));
  trainer->losses[block] = 0;
  for (size_t tile = block; tile < trainer->tiles; tile += trainer->blocks) {
    const mf_rows rows = {tile * trainer->batch / trainer->tiles, (tile + 1) * trainer->batch / trainer->tiles};
    trainer->losses[block] += trainer->objective.add_gradient(trainer->objective.context, trainer,
                                                              (mf_batch_part){job->update, rows, thread}, gradient);
  }
}

static void add_blocks(void *context, size_t slice, int thread) {
  (void)thread;
  const mf_trainer *trainer = context;
  const size_t size = trainer->network.parameters.size, first = slice * MF_PARAMETER_SLICE;
  float *total = trainer->gradient + first;
  for (size_t block = 1; block < trainer->blocks; block++) {
    MF_CURRENT_PATH(mf_neural)->blend(mf_min_size(MF_PARAMETER_SLICE, size - first), 1, total, 1, total + block * size);
  }
}

double mf_batch_gradient(mf_trainer *trainer, size_t update) {
  const size_t size = trainer->network.parameters.size;
  mf_parallel(mf_threads_for(trainer->threads, (double)trainer->batch * (double)size / 4), trainer->blocks, run_block,
              &(batch_job){trainer, update});
  mf_parallel(mf_threads_for(trainer->threads, (double)(size * (trainer->blocks - 1)) / 2),
              mf_blocks(size, MF_PARAMETER_SLICE), add_blocks, trainer);
  double loss = 0;
  for (size_t block = 0; block < trainer->blocks; block++) loss += trainer->losses[block];
  return loss;
}

static void take_updates(void *context, size_t index, int thread) {
  (void)thread;
  const batch_job *job = context;
  mf_trainer *trainer = &job->trainers[index];
  const mf_parameters *parameters = &trainer->network.parameters;
  for (size_t update = 0; update < job->update; update++, trainer->updates++) {
    const double loss = mf_batch_gradient(trainer, update);
    trainer->total_loss += loss;
    trainer->least_loss = fmin(trainer->least_loss, loss);
    mf_descend(&trainer->optimiser, parameters, trainer->gradient, trainer->threads);
    if (trainer->sparsity > 0)
      mf_select_directions(&trainer->selection, parameters->values, trainer->sparsity * trainer->optimiser.rate);
    if (trainer->objective.shrink) trainer->objective.shrink(trainer->objective.context);
    mf_mirror_mlp(&trainer->network, trainer->threads);
    if (trainer->optimiser.steps % UPDATES_A_SURVEY == 0) mf_find_usual_units(&trainer->network, trainer->passes);
    if (trainer->memory == 0) continue;
    const float share = (float)(1 / trainer->memory);
    MF_CURRENT_PATH(mf_neural)->blend(parameters->size, 1 - share, trainer->average.parameters.values, share,
                                      parameters->values);
    trainer->memory += trainer->memory_growth;
  }
}

double mf_train(mf_trainer *trainers, size_t count, size_t updates, int threads) {
  /* Trainers side by side take several updates between two polls for an interrupt, unless one is already long. */
  const size_t products = count * trainers->batch * trainers->network.parameters.size;
  const size_t ahead = count == 1 ? 1 : mf_min_size(MF_UPDATES_AHEAD, mf_blocks((size_t)1 << 30, products));
  for (mf_trainer *trainer = trainers; trainer < trainers + count; trainer++) {
    trainer->updates = 0;
    trainer->total_loss = 0;
    trainer->least_loss = HUGE_VAL;
  }
  for (bool ready = true; ready && trainers->updates < updates; mf_poll_interrupt()) {
    batch_job job = {trainers, mf_min_size(ahead, updates - trainers->updates)};
    for (mf_trainer *trainer = trainers; ready && trainer < trainers + count; trainer++) {
      ready =
          isfinite(trainer->total_loss) && trainer->objective.prepare(trainer->objective.context, trainer, job.update);
    }
    if (ready) mf_parallel(mf_threads_for(threads, (double)products), count, take_updates, &job);
  }
  double total = 0;
  for (size_t k = 0; k < count; k++) total += trainers[k].total_loss;
  return total / (double)mf_max_size(1, count * trainers->updates);
}
