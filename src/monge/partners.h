/* Where optimal transport sends each point, roughly. Main thread only. */
#ifndef MF_MONGE_PARTNERS_H
#define MF_MONGE_PARTNERS_H

#include "cloud/cloud.h"

/* Points in single precision, row after row, with mean zero and a total variance near 1. */
typedef struct {
  float *values;
  size_t rows, cols;
} mf_points_by_row;

enum { MF_ASSIGNED_ROWS = 1024 };

/* Each row of `x`'s mean partner in `y`, over a few rounds of optimal assignments within random batches. Both have the
 * same multiple of MF_ASSIGNED_ROWS rows. */
mf_points_by_row mf_find_partners(mf_points_by_row x, mf_points_by_row y, const mf_team *team);

/* Writes the MF_TILE rows numbered in `rows` to a tile. */
void mf_gather_tile(float *tile, mf_points_by_row points, const int *rows);

#endif
