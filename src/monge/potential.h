/* A convex potential and its gradient, which is an optimal map from any distribution to its image (Brenier's theorem):
 *   psi(u) = u' A u / 2 + t log sum_k exp((c_k' u + b_k) / t)
 * The gradient is A u plus a mean of the landmarks c_k, under weights that change softly from place to place. */
#ifndef MF_MONGE_POTENTIAL_H
#define MF_MONGE_POTENTIAL_H

#include "cloud/move.h"

/* Beyond these, an inverse would be too slow. The columns are the leading axes of the data. */
enum { MF_MOST_POTENTIAL_COLS = 48, MF_MOST_LANDMARKS = 256 };

/* It acts on the first `cols` columns of a tile, between two affine maps of all the columns that keep it optimal. */
typedef struct {
  size_t cols, count;
  double *matrix;    /* A, positive definite */
  double *landmarks; /* c, one after another */
  double *offsets;   /* b */
  double temperature;
  mf_affine entry, exit;
} mf_potential;

/* Ready to evaluate. */
typedef struct {
  const mf_potential *potential;
  double *coefficients, *offsets; /* of the softmax's arguments */
  double *by_column;              /* the landmarks, transposed */
  double *products;               /* each landmark's packed outer product over t, likewise; NULL if not asked for */
  double *packed, *zeros;         /* A, and offsets of none */
} mf_gradient;

/* An inverse or a Jacobian needs the `curvature`. Main thread only. */
mf_gradient mf_gradient_of(const mf_potential *potential, bool curvature);

/* The doubles of scratch that the rest needs, and about the operations for each row. */
size_t mf_gradient_room(const mf_gradient *gradient);
double mf_cost_of_gradient(const mf_gradient *gradient, bool inverse);

/* Moves a tile by the gradient or its inverse. Unless NULL, `logs` gains each row's log Jacobian. Safe in a worker. */
void mf_follow_gradient(double *tile, const mf_gradient *gradient, bool inverse, double *scratch, double *logs);

#endif
