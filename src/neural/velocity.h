/* One Euler step of particles along the velocity field that a network gives for a divergence. */
#ifndef MF_NEURAL_VELOCITY_H
#define MF_NEURAL_VELOCITY_H

#include "neural/losses.h"

typedef enum { MF_KL, MF_JS, MF_LOG_D, MF_CHI_SQUARE, MF_L2 } mf_divergence;

static inline mf_loss mf_loss_for(mf_divergence divergence) {
  return divergence == MF_CHI_SQUARE ? MF_LSDR : divergence == MF_L2 ? MF_DIFFERENCE : MF_LOGISTIC;
}

/* The velocity is minus this factor times the gradient of the network's output. */
float mf_velocity_factor(mf_divergence divergence, float output);

/* The last `fixed` of a particle's `width` columns describe it and never move. Zeroes that part of the network's
 * gradient, and returns the length of the rest. */
float mf_free_slope(float *slope, size_t width, size_t fixed);

/* A particle moves by `size` times its velocity, but no further than `reach`, and not in its `fixed` columns. */
typedef struct {
  double size, reach;
  size_t fixed;
} mf_euler_step;

/* Moves every particle. Unless it is NULL, `slope_norms` receives the length of the network's gradient at each. */
void mf_move_particles(const mf_mlp *network, const mf_pass *passes, int threads, mf_divergence divergence,
                       mf_euler_step step, mf_points *particles, float *slope_norms);

#endif
