/* Euler particle transport (Gao et al., 2021): the inner loop alone, or inside the outer loop of a generator. */
#ifndef MF_NEURAL_EPT_H
#define MF_NEURAL_EPT_H

#include "base/progress.h"
#include "neural/critic.h"

typedef struct {
  mf_critic_settings critic;
  size_t steps;      /* at most; with a generator, in each of its cycles */
  size_t patience;   /* with measured steps: how many rounds to look back over for a reason to go on */
  size_t frame_rows; /* how many particles a frame shows */
  bool keep_networks;
} mf_ept_settings;

typedef struct {
  mf_training training;
  size_t cycles, epochs;
  const float *average; /* NULL, or a saved average of the generator to carry on, as in trainer.h */
  double memory, memory_growth;
} mf_generator_settings;

enum { MF_MOST_FRAMES = 34 };

/* Frames are taken at the start, after 1, 2, 4, ... steps (with a generator, cycles) and at the end. */
typedef struct {
  bool diverged, converged;
  size_t rounds, steps, frames, saved_size;
  size_t plateaus, last_plateau;     /* how many there were, and the round of the last */
  mf_critic_round *history;          /* one a round */
  float **networks;                  /* without a generator, saved: one a step, NULL unless kept or framed */
  mf_mlp generator, average, critic; /* with one, as they end */
  mf_matrix frame[MF_MOST_FRAMES];
  int frame_step[MF_MOST_FRAMES];
} mf_ept_fit;

/* Both leave the final particles in `particles`. A generator overwrites them from the start, and leaves its own only
 * if it takes frames. */
mf_ept_fit mf_fit_ept(const mf_ept_settings *settings, mf_points *particles, mf_progress *progress);
mf_ept_fit mf_fit_generator(const mf_ept_settings *settings, const mf_generator_settings *generator,
                            mf_points *particles, mf_progress *progress);

#endif
