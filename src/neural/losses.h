/* Losses whose minimisers compare a numerator density q with a denominator density p.
 *
 *   logistic     E_q log(1 + exp(-D)) + E_p log(1 + exp(D))   least at D = log(q / p)
 *   LSDR         E_p D^2 - 2 E_q D                            least at D = q / p
 *   difference   E_p D - E_q D + E_b D^2 / 2                  least at D = (q - p) / b, for a base density b
 *
 * The gradient penalty adds a multiple of E_p |grad D|^2 to each. */
#ifndef MF_NEURAL_LOSSES_H
#define MF_NEURAL_LOSSES_H

#include "neural/trainer.h"

typedef enum { MF_LOGISTIC, MF_LSDR, MF_DIFFERENCE } mf_loss;
typedef enum { MF_DENOMINATOR, MF_NUMERATOR, MF_BASE } mf_side;

static inline size_t mf_sides(mf_loss loss) { return loss == MF_DIFFERENCE ? 3 : 2; }

/* One row's term of the loss, and through `slope` its derivative. */
double mf_row_loss(mf_loss loss, mf_side side, float output, float *slope);

/* For each of the two samples: the points, the rows that never train, and NULL or a number a row to add to the output.
 * The base of the difference is uniform on the box from `lower` to `upper`. The trainer fills in the rest. */
typedef struct {
  mf_loss loss;
  double penalty;
  const mf_points *points[2];
  mf_rows held_out[2];
  const double *offsets[2], *lower, *upper;
  int *drawn[2];
  mf_points base;
} mf_contrast;

/* Follows the gradient of the penalised loss, and reports the loss without the penalty. Borrows `contrast`. */
mf_trainer mf_new_contrast_trainer(const mf_training *training, mf_contrast *contrast, int threads);

/* The mean squared error between the network's outputs at `inputs` and the `targets`. Batches take the rows in a new
 * random order in each epoch; the trainer fills in `order`, and the `first` of the batch under way. */
typedef struct {
  const mf_points *inputs, *targets;
  int *order;
  size_t first;
} mf_regression;

mf_trainer mf_new_regression_trainer(const mf_training *training, mf_regression *regression, int threads);

#endif
