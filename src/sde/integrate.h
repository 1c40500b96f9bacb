/* Steps of a stochastic differential equation with additive noise. Main thread only. */
#ifndef MF_SDE_INTEGRATE_H
#define MF_SDE_INTEGRATE_H

#include "base/matrix.h"

#include <stdbool.h>

/* `evaluate` fills `velocity`, which has the shape of `points`. */
typedef struct {
  void (*evaluate)(const void *context, mf_matrix points, double time, double *velocity);
  const void *context;
} mf_drift;

typedef struct {
  const double *spreads; /* for each column, the standard deviation of one step's noise */
  double start, length;
  size_t count;
  bool corrected; /* Heun's scheme, not Euler and Maruyama's */
} mf_sde_steps;

/* For each column, sums of squares over rows and steps: of the moves, and of how much the drift's part of a move changed
 * from its start to its end. For a linear drift, the root of their ratio is the rate times the step. */
typedef struct {
  double *moves, *changes;
} mf_sde_squares;

/* Moves `points` in place, adds to `squares`, and returns the steps after which the points were all still finite. Draws
 * random numbers. */
size_t mf_integrate(mf_matrix points, mf_drift drift, mf_sde_steps steps, mf_sde_squares squares);

#endif
