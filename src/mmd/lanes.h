/* The inner loops of every MMD computation, compiled once for each vector path (lanes_body.h).
 *
 * Pairs are handled a tile at a time: MF_TILE_ROWS points against MF_TILE_COLS, column-major. Both kernels are
 * exp(-rate * distance), where the distance is the squared Euclidean one for the Gaussian kernel and the L1 one for the
 * Laplace kernel. A pair that does not count has an infinite distance. */
#ifndef MF_MMD_LANES_H
#define MF_MMD_LANES_H

#include "base/paths.h"

#include <stddef.h>
#include <stdint.h>

enum {
  MF_PANEL = 8, /* points are packed this many at a time: all their first coordinates, then their second, ... */
  MF_TILE_ROWS = 32,
  MF_TILE_COLS = 64,
  MF_TILE_PAIRS = MF_TILE_ROWS * MF_TILE_COLS,
  MF_TOP_LEVEL = 1 << 20, /* the largest whole-number kernel value, at which a tile's sum still fits 32 bits */
  MF_TABLE_COLS = 4,
  MF_TABLE_SUBSETS = 1 << MF_TABLE_COLS,
  MF_TILE_TABLES = MF_TILE_COLS / MF_TABLE_COLS
};

typedef enum { MF_GAUSSIAN, MF_LAPLACE, MF_FAMILIES } mf_family;

typedef struct {
  double nearest, farthest;
} mf_distance_range;

/* Points in panels. To expand squared distances, each also needs the terms that involve it alone, and its part of the
 * floor below which rounding could spoil one. Otherwise both are NULL. */
typedef struct {
  const double *values, *own_terms, *floors;
} mf_panels;

/* Rounds a kernel to MF_TOP_LEVEL * (1 - (1 - exp(-rate * (distance - nearest))) / drop), or to zero if that is less. */
typedef struct {
  double rate, nearest, drop;
} mf_rounding;

/* For each run of MF_TABLE_COLS columns of a tile and each subset of the run, every row's sum over that subset. */
typedef struct {
  uint32_t sums[MF_TILE_TABLES][MF_TABLE_SUBSETS][MF_TILE_ROWS];
} mf_subset_tables;

/* `count` sets of points, as bits: set s holds row i when bit row_shift + i of rows[s] is 1, and column j when bit j
 * of cols[s] is. Only tables `first_table` to `end_table` - 1 hold pairs that count. */
typedef struct {
  const uint64_t *rows, *cols;
  size_t row_shift, count, first_table, end_table;
} mf_tile_sets;

typedef struct {
  /* Fills those two arrays for `count` points, a multiple of MF_PANEL. */
  void (*prepare_expansion)(const double *panels, size_t count, size_t dimension, double *own_terms, double *floors);
  /* Fills `tile` from the first points of `rows` and `cols`. Expanded distances are quicker and hold to a relative
   * 1e-11, but tied points need not give equal ones. */
  void (*distances)(mf_family family, mf_panels rows, mf_panels cols, size_t dimension, double *tile);
  /* Of the finite distances; (infinity, 0) if there are none. */
  mf_distance_range (*range)(const double *tile);
  /* Each row's weighted sum of the kernel over the first `cols` columns. */
  void (*row_sums)(const double *tile, size_t cols, const double *weights, double rate, double *sums);
  /* Rounds the kernel and tabulates it. Each row's and each column's sum is added to the totals. */
  void (*tabulate)(const double *tile, mf_rounding rounding, mf_subset_tables *tables, int64_t *row_totals,
                   int64_t *col_totals);
  /* Adds to totals[s] the tabulated kernel's sum over the pairs inside set s. */
  void (*set_sums)(const mf_subset_tables *tables, mf_tile_sets sets, int64_t *totals);
  /* Adds to totals[s] the sum of a tile of `terms`, rounded, with the rows and the columns of set s each negated. */
  void (*signed_sums)(const float *terms, mf_tile_sets sets, int64_t *totals);
} mf_mmd_lanes;

MF_DECLARE_PATHS(mf_mmd_lanes, mf_mmd_lanes);

#endif
