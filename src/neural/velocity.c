#include "neural/velocity.h"

#include <math.h>

/* The gradient flow of an f-divergence has velocity -f''(r) grad r, where r is the particles' density over the
 * target's. A logistic network gives log r, so there the factor is r f''(r): 1 for KL, 1 / (1 + r) for JS and
 * r / (1 + r) for log-D. The chi-square network gives r itself, with f'' = 1, and the L2 network q - p. */
float mf_velocity_factor(mf_divergence divergence, float output) {
  if (divergence != MF_JS && divergence != MF_LOG_D) return 1;
  const float exponent = divergence == MF_JS ? output : -output;
  return 1 / (1 + expf(exponent > 30 ? 30 : exponent));
}

float mf_free_slope(float *slope, size_t width, size_t fixed) {
  for (size_t j = width - fixed; j < width; j++) slope[j] = 0;
  if (width > MF_LANES) return (float)sqrt(MF_CURRENT_PATH(mf_neural)->sum_of_squares(mf_stride(width), slope));
  float square = 0;
  for (size_t j = 0; j < width; j++) square += slope[j] * slope[j];
  return sqrtf(square);
}

typedef struct {
  const mf_mlp *network;
  mf_divergence divergence;
  mf_euler_step step;
  mf_points *particles;
  float *slope_norms;
} move;

static void move_tile(void *context, const mf_pass *pass, mf_rows rows) {
  const move *job = context;
  const mf_neural_kernels *kernels = MF_CURRENT_PATH(mf_neural);
  const mf_mlp *network = job->network;
  const size_t count = rows.end - rows.first, stride = mf_stride(network->inputs);
  const float size = (float)job->step.size, reach = (float)job->step.reach;
  mf_mlp_slopes(network, pass, count, count);
  for (size_t i = 0; i < count; i++) {
    float *slope = pass->signals[0] + i * stride;
    const float norm = mf_free_slope(slope, network->inputs, job->step.fixed);
    const float pace = size * mf_velocity_factor(job->divergence, pass->values[network->depth][i * MF_LANES]);
    kernels->blend(stride, 1, mf_row(job->particles, rows.first + i), pace * norm > reach ? -reach / norm : -pace,
                   slope);
    if (job->slope_norms) job->slope_norms[rows.first + i] = norm;
  }
}

void mf_move_particles(const mf_mlp *network, const mf_pass *passes, int threads, mf_divergence divergence,
                       mf_euler_step step, mf_points *particles, float *slope_norms) {
  move job = {network, divergence, step, particles, NULL};
  job.slope_norms = slope_norms;
  mf_find_usual_units(network, passes);
  mf_run_mlp(network, passes, threads, particles, move_tile, &job);
}
