#include "neural/ratio.h"

#include "base/workspace.h"

#include <string.h>

/* The fewest updates between two checks, and those that training goes on for after half as many again as last gained. */
enum { LEAST_SPACING = 10, PATIENCE = 300 };

static mf_rows fold_rows(const mf_ratio_problem *problem, size_t side, size_t k) {
  const size_t rows = problem->points[side].rows;
  return (mf_rows){k * rows / problem->folds, (k + 1) * rows / problem->folds};
}

static const double *fold_offsets(const mf_ratio_problem *problem, size_t side, size_t k) {
  return problem->offsets[side].values + k * problem->offsets[side].rows;
}

/* Writes each row's output from the network that did not see it, and returns their loss. */
static double held_out_loss(const mf_ratio_problem *problem, mf_trainer *folds, const mf_pass *passes,
                            mf_points *scratch, double *const *outputs) {
  for (size_t k = 0; k < problem->folds; k++) mf_mirror_mlp(&folds[k].average, 1);
  double loss = 0;
  for (size_t side = 0; side < 2; side++) {
    const mf_points *points = &problem->points[side];
    double total = 0, mass = 0;
    for (size_t k = 0; k < problem->folds; k++) {
      const mf_rows rows = fold_rows(problem, side, k);
      const mf_points held_out = mf_some_rows(points, rows);
      const double *offsets = fold_offsets(problem, side, k);
      mf_evaluate_mlp(&folds[k].average, passes, problem->threads, &held_out, scratch, NULL);
      for (size_t i = rows.first; i < rows.end; i++) {
        float slope = 0;
        outputs[side][i] = offsets[i] + (double)*mf_row(scratch, i - rows.first);
        total += mf_row_weight(points, i) * mf_row_loss(problem->loss, (mf_side)side, (float)outputs[side][i], &slope);
        mass += mf_row_weight(points, i);
      }
    }
    loss += total / mass;
  }
  return loss;
}

static mf_trainer *new_folds(const mf_ratio_problem *problem) {
  mf_trainer *folds = MF_NEW(mf_trainer, problem->folds);
  mf_contrast *contrasts = MF_NEW(mf_contrast, problem->folds);
  for (size_t k = 0; k < problem->folds; k++) {
    contrasts[k] = (mf_contrast){.loss = problem->loss,
                                 .penalty = problem->penalty,
                                 .points = {problem->points, problem->points + 1},
                                 .held_out = {fold_rows(problem, 0, k), fold_rows(problem, 1, k)},
                                 .offsets = {fold_offsets(problem, 0, k), fold_offsets(problem, 1, k)}};
    folds[k] = mf_new_contrast_trainer(&problem->training, &contrasts[k], 1);
    /* The average looks back over about a fifth of the updates so far. */
    mf_keep_average(&folds[k], 1, 0.2);
  }
  return folds;
}

static mf_ratio_fit new_fit(const mf_ratio_problem *problem) {
  /* Checks lie at least a tenth further apart each time, so this many outlast any int. */
  const size_t most_checks = 256;
  mf_ratio_fit fit = {.networks = MF_NEW(mf_mlp, problem->folds),
                      .updates = MF_ZEROS(double, most_checks),
                      .training_loss = MF_ZEROS(double, most_checks),
                      .held_out_loss = MF_ZEROS(double, most_checks)};
  for (size_t k = 0; k < problem->folds; k++) fit.networks[k] = mf_new_mlp(problem->training.shape);
  for (size_t side = 0; side < 2; side++) fit.held_out[side] = MF_NEW(double, problem->points[side].rows);
  return fit;
}

static void keep_as_best(const mf_ratio_problem *problem, const mf_trainer *folds, double *const *outputs,
                         mf_ratio_fit *fit) {
  fit->best = fit->checks;
  for (size_t k = 0; k < problem->folds; k++) {
    const mf_parameters *average = &folds[k].average.parameters;
    memcpy(fit->networks[k].parameters.values, average->values, average->size * sizeof(float));
  }
  for (size_t side = 0; side < 2; side++) {
    memcpy(fit->held_out[side], outputs[side], problem->points[side].rows * sizeof(double));
  }
}

mf_ratio_fit mf_fit_ratio(const mf_ratio_problem *problem, mf_progress *progress) {
  mf_trainer *folds = new_folds(problem);
  mf_ratio_fit fit = new_fit(problem);
  const size_t rows[2] = {problem->points[0].rows, problem->points[1].rows};
  double *const outputs[2] = {MF_NEW(double, rows[0]), MF_NEW(double, rows[1])};
  const mf_pass *passes = mf_new_passes(fit.networks, problem->threads);
  mf_points scratch = mf_new_points(mf_blocks(mf_max_size(rows[0], rows[1]), problem->folds), 1);
  /* On large samples, checks are spaced so as to cost less than the training between them. */
  const size_t spacing =
      mf_max_size(LEAST_SPACING, (rows[0] + rows[1]) / (4 * problem->folds * problem->training.batch));

  /* A gain of under one in the held-out log-likelihood is kept, but is no reason to go on. */
  const double least_gain = 0.5 / (double)rows[0] + 0.5 / (double)rows[1];

  for (size_t done = 0, gained = 0;;) {
    fit.updates[fit.checks] = (double)done;
    const double loss = fit.held_out_loss[fit.checks] = held_out_loss(problem, folds, passes, &scratch, outputs);
    if (done == 0 || loss < fit.held_out_loss[fit.best]) keep_as_best(problem, folds, outputs, &fit);
    if (loss < fit.held_out_loss[gained] - least_gain) gained = fit.checks;
    fit.checks++;
    const size_t end = mf_min_size(problem->max_updates, (size_t)(1.5 * fit.updates[gained]) + PATIENCE + spacing);
    if (done >= end) break;
    mf_advance(progress, (double)done / (double)end);
    const size_t updates = mf_min_size(mf_max_size(spacing, mf_blocks(done, 10)), problem->max_updates - done);
    fit.training_loss[fit.checks] = mf_train(folds, problem->folds, updates, problem->threads);
    fit.diverged = mf_has_diverged(fit.training_loss[fit.checks]);
    if (fit.diverged) break;
    done += updates;
  }
  return fit;
}
