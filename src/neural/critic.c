#include "neural/critic.h"

#include "base/random.h"
#include "base/workspace.h"

#include <math.h>

enum { MEASURED_ROWS = 2000 };

/* In standard errors of the held-out gap: what first counts as a difference, and how far past it a step may aim. */
static const double least_evidence = 2.5, slack = 2;

/* The most that a whole Polyak step moves a typical particle, in each column; and the most that any particle moves, as
 * a multiple of the typical one. */
static const double longest_move = 0.25, longest_reach = 8;

mf_critic mf_new_critic(const mf_critic_settings *settings, mf_points *particles) {
  mf_contrast *contrast = MF_NEW(mf_contrast, 1);
  *contrast = (mf_contrast){.loss = mf_loss_for(settings->divergence),
                            .penalty = settings->penalty,
                            .points = {&settings->target, particles},
                            .held_out = {{0, settings->held_target}, {0, settings->held_particles}},
                            .lower = settings->lower,
                            .upper = settings->upper};
  const size_t measured = settings->step_size == 0 ? MEASURED_ROWS : 0;
  mf_critic critic = {
      .settings = settings,
      .particles = particles,
      .trainer = mf_new_contrast_trainer(&settings->training, contrast, settings->threads),
      .outputs = mf_new_points(mf_max_size(measured, mf_max_size(settings->held_target, settings->held_particles)), 1),
      .slopes = mf_new_points(measured, particles->width),
      .slope_norms = MF_NEW(float, particles->rows)};
  mf_shorten_memory(&critic.trainer.optimiser);
  return critic;
}

typedef struct {
  double mean, variance_of_mean;
} estimate;

/* The network's mean output over `points`. Leaves the outputs, and any slopes, in the critic. */
static estimate mean_output(mf_critic *critic, const mf_points *points, mf_points *slopes) {
  const mf_trainer *trainer = &critic->trainer;
  mf_evaluate_mlp(&trainer->network, trainer->passes, trainer->threads, points, &critic->outputs, slopes);
  double mass = 0, total = 0, square = 0;
  for (size_t i = 0; i < points->rows; i++) {
    mass += mf_row_weight(points, i);
    total += mf_row_weight(points, i) * (double)*mf_row(&critic->outputs, i);
  }
  for (size_t i = 0; i < points->rows; i++) {
    const double term = mf_row_weight(points, i) / mass * ((double)*mf_row(&critic->outputs, i) - total / mass);
    square += term * term;
  }
  return (estimate){total / mass, square};
}

/* One of the runs into which the training rows divide, at random. */
static mf_points training_rows(const mf_points *points, size_t held_out) {
  const size_t count = mf_min_size(points->rows - held_out, MEASURED_ROWS);
  const size_t start = mf_random_index(points->rows - held_out) / count * count + held_out;
  const size_t first = mf_min_size(start, points->rows - count);
  return mf_some_rows(points, (mf_rows){first, first + count});
}

/* The particles' mean output less the target's. Leaves the particles' outputs, and any slopes, in the critic. */
static estimate output_gap(mf_critic *critic, mf_points target, mf_points particles, mf_points *slopes) {
  const estimate goal = mean_output(critic, &target, NULL), now = mean_output(critic, &particles, slopes);
  return (estimate){now.mean - goal.mean, now.variance_of_mean + goal.variance_of_mean};
}

/* Polyak's rule. To first order, a step of size s lowers the particles' mean output by s E[-velocity . gradient], so
 * one size closes the gap to the target's mean output. It is free of the network's scale and shrinks with the gap.
 * Only a share of it is taken: particles that outrun the network leave it nothing from which to learn fine detail.
 * The held-out rows only bound the gap: steps that closed theirs would fit their noise. */
static void measure_step(mf_critic *critic, mf_critic_round *round) {
  const mf_critic_settings *settings = critic->settings;
  const estimate held_out = output_gap(critic, mf_some_rows(&settings->target, (mf_rows){0, settings->held_target}),
                                       mf_some_rows(critic->particles, (mf_rows){0, settings->held_particles}), NULL);
  const mf_points particles = training_rows(critic->particles, settings->held_particles);
  const estimate trained =
      output_gap(critic, training_rows(&settings->target, settings->held_target), particles, &critic->slopes);
  double mass = 0, descent = 0, square_speed = 0;
  for (size_t i = 0; i < particles.rows; i++) {
    const double weight = mf_row_weight(&particles, i);
    const double norm = (double)mf_free_slope(mf_row(&critic->slopes, i), particles.width, settings->fixed);
    const double speed = norm * (double)mf_velocity_factor(settings->divergence, *mf_row(&critic->outputs, i));
    mass += weight;
    round->slope_norm += weight * norm;
    descent += weight * speed * norm;
    square_speed += weight * speed * speed;
  }
  round->slope_norm /= mass;
  const double noise = sqrt(held_out.variance_of_mean);
  if (!(noise > 0 && square_speed > 0)) return;
  round->separation = held_out.mean / noise;
  critic->has_evidence |= round->separation > least_evidence;
  const double gap = fmin(trained.mean, held_out.mean + slack * noise), speed = sqrt(square_speed / mass);
  if (!critic->has_evidence || gap <= 0) return;
  const double size =
      settings->relaxation *
      fmin(gap * mass / descent, longest_move * sqrt((double)(particles.width - settings->fixed)) / speed);
  round->step = (mf_euler_step){size, longest_reach * size * speed, settings->fixed};
}

mf_critic_round mf_run_round(mf_critic *critic, double cooling) {
  const mf_critic_settings *settings = critic->settings;
  const mf_trainer *trainer = &critic->trainer;
  critic->trainer.optimiser.rate = cooling * settings->training.rate;
  mf_critic_round round = {.loss = mf_train(&critic->trainer, 1, settings->updates, 1),
                           .step = {settings->step_size, HUGE_VAL, settings->fixed}};
  if (mf_has_diverged(round.loss)) return round;
  if (settings->step_size == 0) measure_step(critic, &round);
  if (round.step.size == 0) return round;
  mf_move_particles(&trainer->network, trainer->passes, trainer->threads, settings->divergence, round.step,
                    critic->particles, critic->slope_norms);
  double mass = 0, total = 0;
  for (size_t i = 0; i < critic->particles->rows; i++) {
    mass += mf_row_weight(critic->particles, i);
    total += mf_row_weight(critic->particles, i) * (double)critic->slope_norms[i];
  }
  round.slope_norm = total / mass;
  return round;
}
