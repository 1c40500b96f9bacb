/* The steps that a network takes with its gradient. The constructor is for the main thread. */
#ifndef MF_NEURAL_OPTIMISER_H
#define MF_NEURAL_OPTIMISER_H

#include "neural/mlp.h"
#include "neural/muon.h"

/* With Muon, Adam takes the biases and the first and last layers. */
typedef enum { MF_ADAM, MF_RMSPROP, MF_MUON } mf_optimiser_kind;

typedef struct {
  double rate;
  double clip;                     /* the largest Euclidean norm of a gradient; zero for any */
  double mean_decay, square_decay; /* of the moving averages of the gradient and of its square */
  size_t steps, muon_count;
  float *mean, *square; /* RMSprop has no `mean` */
  mf_muon *muons;
} mf_optimiser;

/* With PyTorch's constants: decays of 0.9 and 0.999 for Adam and 0.99 for RMSprop, and 1e-8 in the denominator. */
mf_optimiser mf_new_optimiser(mf_optimiser_kind kind, const mf_mlp *network, double rate);

/* For a network whose data move with every few updates, so that old gradients soon go stale. */
static inline void mf_shorten_memory(mf_optimiser *optimiser) {
  optimiser->mean_decay = 0.5;
  optimiser->square_decay = 0.99;
}

/* Moves the parameters against `gradient`, which it overwrites. Mirror the network afterwards. */
void mf_descend(mf_optimiser *optimiser, const mf_parameters *parameters, float *gradient, int threads);

/* Passes over all the parameters go in slices that fit the first cache. */
enum { MF_PARAMETER_SLICE = 2048 };

#endif
