#ifndef MF_BRIDGE_NEURAL_H
#define MF_BRIDGE_NEURAL_H

#include "bridge/objects.h"
#include "neural/losses.h"

#include <R_ext/Random.h>

SEXP C_evaluate_networks(SEXP networks, SEXP widths, SEXP points, SEXP with_slopes, SEXP threads);
SEXP C_loss_gradient(SEXP settings, SEXP samples, SEXP threads);
SEXP C_pack_points(SEXP x, SEXP columns, SEXP centre, SEXP scale);
SEXP C_fit_ratio(SEXP denominator, SEXP numerator, SEXP settings, SEXP threads, SEXP listener);
SEXP C_logistic_sums(SEXP data, SEXP terms, SEXP index, SEXP coefficients, SEXP crossed);
SEXP C_fit_ept(SEXP target, SEXP source, SEXP settings, SEXP threads, SEXP listener);
SEXP C_move_points(SEXP flow, SEXP points, SEXP threads, SEXP listener);

#define MF_NEURAL_ROUTINES(routine)                                                                                    \
  routine(C_evaluate_networks, 5) routine(C_loss_gradient, 3) routine(C_fit_ratio, 5) routine(C_fit_ept, 5)            \
      routine(C_move_points, 4) routine(C_pack_points, 4) routine(C_logistic_sums, 5)

/* In R, a saved network is an integer vector that holds the bits of its floats: half the size of doubles, and
 * serialised in one byte order on every machine. */
SEXP mf_new_saved_network(const float *saved, size_t size);
SEXP mf_pack_network(const mf_mlp *network);

/* A copy of one, checked against its `shape`. */
const float *mf_as_saved_network(SEXP bits, mf_shape shape);

/* A network of `widths` with room to load the saved ones in `networks`, a list, which are checked against it. */
typedef struct {
  mf_mlp network;
  mf_shape shape;
  SEXP networks;
} mf_network_list;
mf_network_list mf_as_network_list(SEXP networks, SEXP widths);
void mf_load_from_list(mf_network_list *list, size_t index);

/* From a list with `widths`, `batch_size`, `learning_rate`, `sparsity`, `optimiser`, `random_output` and,
 * optionally, `start` or `initial_directions`. */
mf_training mf_as_training(SEXP settings);

/* From a list with `weights` and either `points`, or those `packed` and their `width`. */
mf_points mf_as_points(SEXP sample);

/* A new, unprotected matrix. */
SEXP mf_points_matrix(const mf_points *points);

#endif
