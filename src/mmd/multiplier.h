/* The multiplier (wild) bootstrap of the MMD, for weighted rows, whose labels cannot be exchanged.
 *
 * Rows lie in cells, each a sample of its own. A replicate gives every unit a random sign s, and is the sum over pairs
 * of rows from different units of
 *   s_i s_j w_i w_j contrasts[cell_i, cell_j] (k_ij - centres[i, cell_j] - centres[j, cell_i]).
 * Each tile's part is rounded to a whole number, so the sums do not depend on the threads. The caller owns every
 * array. */
#ifndef MF_MMD_MULTIPLIER_H
#define MF_MMD_MULTIPLIER_H

#include "mmd/tiles.h"

/* Cells count from 0. Weights sum to 1, contrasts (cells x cells) are at most 1 in size, and centres (rows x cells) under
 * 8. `units` is as in mf_pairs_within(). */
typedef struct {
  mf_sample x;
  const int *units, *cells;
  const double *contrasts, *centres;
  size_t cell_count;
  mf_family family;
  double rate;
} mf_centred_kernel;

/* Fills `count` replicates. Draws random numbers, as many for one kernel as for another. */
void mf_multiplier_replicates(const mf_centred_kernel *kernel, mf_run run, size_t count, double *replicates);

#endif
