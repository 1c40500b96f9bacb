/* One round of a pursuit, after its directions are proposed. Safe in a worker. */
#ifndef MF_TRANSPORT_STEP_H
#define MF_TRANSPORT_STEP_H

#include "transport/pursuit.h"

/* Only in this few dimensions can blind guesses stand for all directions. */
enum { MF_MOST_GUESSED_COLS = 3 };

/* A difference is clear when its score is this far above chance. */
#define MF_CLEAR_MARGIN 0.7

/* The most knots that one step can have. */
size_t mf_most_knots(const mf_rules *rules, size_t particles);

/* Steps along the proposals that deserve it, and sets the outcome when the stopping rule is met. */
void mf_take_round(mf_pursuit *pursuit);

/* The root mean squared movement so far, over the first `tiles` tiles. */
double mf_movement(const mf_pursuit *pursuit, size_t tiles);

/* Counts the batch of proposals from `first`, and returns its size. */
size_t mf_count_proposals(mf_pursuit *pursuit, size_t first, bool subsample);

#endif
