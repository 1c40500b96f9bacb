/* The network that tells particles from the target, and the steps that it asks for. Main thread only. */
#ifndef MF_NEURAL_CRITIC_H
#define MF_NEURAL_CRITIC_H

#include "neural/velocity.h"

/* The first `held_target` rows of the target and `held_particles` particles never train the network. A `step_size` of
 * zero asks for each step to be measured on them, and then there are at least two of each. */
typedef struct {
  mf_points target;
  size_t held_target, held_particles;
  mf_divergence divergence;
  mf_training training;
  double penalty, step_size, relaxation;
  size_t fixed;                /* columns, as in velocity.h */
  size_t updates;              /* before each step */
  const double *lower, *upper; /* the box on which the L2 loss has its uniform base */
  int threads;
} mf_critic_settings;

typedef struct {
  const mf_critic_settings *settings;
  mf_points *particles;
  mf_trainer trainer;
  mf_points outputs, slopes;
  float *slope_norms;
  bool has_evidence; /* whether the held-out rows have yet shown any difference; until then nothing moves */
} mf_critic;

mf_critic mf_new_critic(const mf_critic_settings *settings, mf_points *particles);

typedef struct {
  mf_euler_step step; /* of size zero when held-out rows did not bear the network out */
  double loss, slope_norm;
  double separation; /* of the held-out samples' mean outputs, in standard errors; zero with a fixed step size */
} mf_critic_round;

/* Trains the network, chooses a step and moves the particles, unless the loss shows that training has diverged.
 * `cooling` multiplies the learning rate. */
mf_critic_round mf_run_round(mf_critic *critic, double cooling);

#endif
