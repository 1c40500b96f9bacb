#include "neural/optimiser.h"

#include "base/threads.h"
#include "base/workspace.h"

#include <math.h>

mf_optimiser mf_new_optimiser(mf_optimiser_kind kind, const mf_mlp *network, double rate) {
  mf_optimiser optimiser = {.rate = rate,
                            .mean_decay = 0.9,
                            .square_decay = kind == MF_RMSPROP ? 0.99 : 0.999,
                            .muon_count = kind == MF_MUON && network->depth > 2 ? network->depth - 2 : 0,
                            .mean = kind == MF_RMSPROP ? NULL : MF_ZEROS(float, network->parameters.size),
                            .square = MF_ZEROS(float, network->parameters.size)};
  optimiser.muons = MF_NEW(mf_muon, optimiser.muon_count);
  for (size_t k = 0; k < optimiser.muon_count; k++) optimiser.muons[k] = mf_new_muon(&network->layers[k + 1]);
  return optimiser;
}

typedef struct {
  const mf_optimiser *optimiser;
  mf_descent descent;
  float *gradient;
  size_t size;
} descent_job;

static void descend_muon(void *context, size_t k, int thread) {
  (void)thread;
  const descent_job *job = context;
  mf_descend_muon(&job->optimiser->muons[k], job->descent.values, job->gradient, job->optimiser->rate);
}

static void descend_slice(void *context, size_t slice, int thread) {
  (void)thread;
  const descent_job *job = context;
  const size_t first = slice * MF_PARAMETER_SLICE;
  MF_CURRENT_PATH(mf_neural)->descend(&job->descent, first, mf_min_size(job->size, first + MF_PARAMETER_SLICE));
}

void mf_descend(mf_optimiser *optimiser, const mf_parameters *parameters, float *gradient, int threads) {
  const mf_neural_kernels *kernels = MF_CURRENT_PATH(mf_neural);
  const size_t size = parameters->size;
  const double steps = (double)++optimiser->steps;
  const double norm = optimiser->clip > 0 ? sqrt(kernels->sum_of_squares(size, gradient)) : 0;
  if (norm > optimiser->clip) kernels->blend(size, (float)(optimiser->clip / norm), gradient, 0, gradient);
  /* Adam corrects both averages for starting from zero; RMSprop does not. */
  const double mean_share = optimiser->mean ? 1 - pow(optimiser->mean_decay, steps) : 1;
  const double root_share = optimiser->mean ? sqrt(1 - pow(optimiser->square_decay, steps)) : 1;
  const mf_descent descent = {.values = parameters->values,
                              .mean = optimiser->mean,
                              .square = optimiser->square,
                              .gradient = gradient,
                              .mean_decay = (float)optimiser->mean_decay,
                              .square_decay = (float)optimiser->square_decay,
                              .rate = (float)(optimiser->rate * root_share / mean_share),
                              .floor = (float)(1e-8 * root_share)};
  descent_job job = {optimiser, descent, gradient, size};
  mf_parallel(mf_threads_for(threads, 32 * (double)size), optimiser->muon_count, descend_muon, &job);
  mf_parallel(mf_threads_for(threads, 2 * (double)size), mf_blocks(size, MF_PARAMETER_SLICE), descend_slice, &job);
}
