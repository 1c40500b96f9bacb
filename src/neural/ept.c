#include "neural/ept.h"

#include "base/random.h"
#include "base/workspace.h"

#include <math.h>

enum { PLATEAUS = 4 };

/* In standard errors. */
static const double noise_level = 1.5;

static bool is_power_of_two(size_t count) { return (count & (count - 1)) == 0; }

static void take_frame(mf_ept_fit *fit, const mf_points *particles, size_t rows, size_t step) {
  if (fit->frames > 0 && fit->frame_step[fit->frames - 1] == (int)step) return;
  fit->frame[fit->frames] = (mf_matrix){mf_allocate(rows * particles->width, sizeof(double)), rows, particles->width};
  mf_widen_points(particles, fit->frame[fit->frames]);
  fit->frame_step[fit->frames++] = (int)step;
}

/* Whether the held-out samples have, on average, been within noise of each other for the last `patience` rounds. */
static bool has_levelled(const mf_ept_fit *fit, const mf_ept_settings *settings) {
  if (settings->critic.step_size > 0 || fit->rounds < fit->last_plateau + settings->patience) return false;
  double total = 0;
  for (size_t i = fit->rounds - settings->patience; i < fit->rounds; i++) total += fit->history[i].separation;
  return total <= noise_level * (double)settings->patience;
}

/* What the learning rate is multiplied by, once `share` of the allowed work is done. A plateau may only mean that the
 * optimiser's noise hides what is left, so each lowers the rate, and only the last ends the fit. */
static double cooling(const mf_ept_fit *fit, const mf_ept_settings *settings, double share) {
  return settings->critic.step_size > 0 ? 1 : fmin(1 - 0.8 * share, pow(0.6, (double)fit->plateaus));
}

/* Returns whether the particles moved. */
static bool record_round(mf_ept_fit *fit, const mf_ept_settings *settings, mf_critic_round round) {
  fit->history[fit->rounds++] = round;
  fit->diverged = mf_has_diverged(round.loss) || !isfinite(round.slope_norm);
  if (has_levelled(fit, settings)) {
    fit->last_plateau = fit->rounds;
    fit->converged = ++fit->plateaus >= PLATEAUS;
  }
  return !fit->diverged && round.step.size > 0;
}

mf_ept_fit mf_fit_ept(const mf_ept_settings *settings, mf_points *particles, mf_progress *progress) {
  mf_critic critic = mf_new_critic(&settings->critic, particles);
  const mf_mlp *network = &critic.trainer.network;
  const size_t most_rounds = settings->critic.step_size > 0 ? settings->steps : 3 * settings->steps;
  mf_ept_fit fit = {.saved_size = mf_saved_mlp_size(network),
                    .history = MF_NEW(mf_critic_round, most_rounds),
                    .networks = MF_ZEROS(float *, settings->steps)};
  take_frame(&fit, particles, settings->frame_rows, 0);
  while (fit.steps < settings->steps && fit.rounds < most_rounds && !fit.converged && !fit.diverged) {
    const double share = fmax((double)fit.steps / (double)settings->steps, (double)fit.rounds / (double)most_rounds);
    mf_advance(progress, share);
    if (!record_round(&fit, settings, mf_run_round(&critic, cooling(&fit, settings, share)))) continue;
    const bool framed = is_power_of_two(++fit.steps) || fit.steps == settings->steps;
    if (framed) take_frame(&fit, particles, settings->frame_rows, fit.steps);
    if (framed || settings->keep_networks) {
      fit.networks[fit.steps - 1] = MF_NEW(float, fit.saved_size);
      mf_save_mlp(network, network->parameters.values, fit.networks[fit.steps - 1]);
    }
  }
  take_frame(&fit, particles, settings->frame_rows, fit.steps);
  return fit;
}

static void draw_latent(mf_points *latent) {
  for (size_t i = 0; i < latent->rows; i++) {
    for (size_t j = 0; j < latent->width; j++) mf_row(latent, i)[j] = (float)mf_normal();
  }
}

mf_ept_fit mf_fit_generator(const mf_ept_settings *settings, const mf_generator_settings *generator,
                            mf_points *particles, mf_progress *progress) {
  const int threads = settings->critic.threads;
  mf_critic critic = mf_new_critic(&settings->critic, particles);
  mf_points latent = mf_new_points(particles->rows, mf_grid_size(generator->training.shape.grids[0]));
  mf_points shown = mf_new_points(latent.rows, latent.width);
  mf_regression regression = {.inputs = &latent, .targets = particles};
  mf_trainer trainer = mf_new_regression_trainer(&generator->training, &regression, threads);
  const mf_mlp *network = &trainer.network;
  const size_t updates = generator->epochs * (latent.rows / trainer.batch);
  if (updates == 1) mf_shorten_memory(&trainer.optimiser);
  if (generator->average) {
    mf_keep_average(&trainer, generator->memory, generator->memory_growth);
    mf_load_mlp(&trainer.average, generator->average);
  }
  mf_ept_fit fit = {.history = mf_allocate(generator->cycles * settings->steps, sizeof(mf_critic_round)),
                    .generator = trainer.network,
                    .average = trainer.average,
                    .critic = critic.trainer.network};
  draw_latent(&shown);

  for (;; fit.steps++) {
    const bool finished = fit.steps == generator->cycles || fit.converged || fit.diverged;
    if (settings->frame_rows > 0 && (finished || is_power_of_two(fit.steps))) {
      mf_evaluate_mlp(network, trainer.passes, threads, &shown, particles, NULL);
      take_frame(&fit, particles, settings->frame_rows, fit.steps);
    }
    if (finished) break;
    const double share = (double)fit.steps / (double)generator->cycles;
    trainer.optimiser.rate = generator->training.rate * cooling(&fit, settings, share);
    draw_latent(&latent);
    mf_evaluate_mlp(network, trainer.passes, threads, &latent, particles, NULL);
    bool moved = false;
    for (size_t step = 0; step < settings->steps && !fit.diverged; step++) {
      mf_advance(progress, share);
      moved |= record_round(&fit, settings, mf_run_round(&critic, cooling(&fit, settings, share)));
    }
    if (moved && !fit.diverged) fit.diverged = !isfinite(mf_train(&trainer, 1, updates, 1));
  }
  return fit;
}
