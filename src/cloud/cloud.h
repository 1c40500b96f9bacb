/* A working copy of a sample, in tiles (see tile.h). Rows past the end of the last tile hold finite filler. */
#ifndef MF_CLOUD_CLOUD_H
#define MF_CLOUD_CLOUD_H

#include "base/matrix.h"
#include "cloud/team.h"
#include "cloud/tile.h"

typedef struct {
  double *values;
  double *weights; /* NULL when rows count equally */
  size_t rows, cols;
  double size; /* the effective number of rows */
  /* Counting and searching need few digits, and run twice as fast on this copy of the values less `float_centre`.
   * While that is not NULL, every move keeps the copy current. */
  float *floats;
  const double *float_centre;
} mf_cloud;

/* Maps work in these units: (x - centre) / scale. */
typedef struct {
  const double *centre, *scale;
} mf_units;

/* y = x * matrix + offset, for rows x and y. */
typedef struct {
  double *matrix, *offset;
} mf_affine;

/* A run of 1 or MF_STEP_RUN steps along consecutive unit `directions` or, with no steps, an affine map. */
typedef struct {
  size_t steps;
  const double *directions;
  const mf_curve *curves;
  mf_affine affine;
} mf_move;

static inline size_t mf_tile_count(const mf_cloud *cloud) { return mf_blocks(cloud->rows, MF_TILE); }
static inline double *mf_tile_of(const mf_cloud *cloud, size_t tile) {
  return cloud->values + tile * cloud->cols * MF_TILE;
}
static inline double *mf_cell(const mf_cloud *cloud, size_t row, size_t col) {
  return mf_tile_of(cloud, row / MF_TILE) + col * MF_TILE + row % MF_TILE;
}
static inline float *mf_floats_of(const mf_cloud *cloud, size_t tile) {
  return cloud->floats + tile * cloud->cols * MF_TILE;
}
static inline size_t mf_rows_in(size_t rows, size_t tile) { return mf_min_size(MF_TILE, rows - tile * MF_TILE); }
static inline double mf_weight_of(const mf_cloud *cloud, size_t row) {
  return cloud->weights ? cloud->weights[row] : 1;
}

/* A pass over a cloud that outgrows the cache asks for its next tile while it works on the last. */
static inline void mf_prefetch(const void *tile, size_t bytes) {
  enum { CACHE_LINE = 64 };
  for (size_t at = 0; at < bytes; at += CACHE_LINE) __builtin_prefetch((const char *)tile + at);
}

/* Adds the weight of each row of a tile to its bin. Whole numbers add fastest, so weights, whose mean is 1, are
 * counted in millionths. */
static inline double mf_tally_unit(const mf_cloud *cloud) { return cloud->weights ? 1e6 : 1; }
static inline void mf_tally(int64_t *counts, const int32_t *bins, const mf_cloud *cloud, size_t tile) {
  const size_t rows = mf_rows_in(cloud->rows, tile);
  if (cloud->weights) {
    for (size_t i = 0; i < rows; i++)
      counts[bins[i]] += 1 + (int64_t)(mf_tally_unit(cloud) * cloud->weights[tile * MF_TILE + i]);
  } else {
#pragma GCC unroll 8
    for (size_t i = 0; i < rows; i++) counts[bins[i]]++;
  }
}

/* Lists up to `most` rows that stand for the weighted cloud, evenly spaced in cumulative weight. Returns how many. */
size_t mf_choose_rows(size_t *rows, size_t most, const mf_cloud *cloud);

/* Room for up to `rows` rows. */
mf_cloud mf_new_cloud(size_t rows, size_t cols, bool weighted);

/* Fills `cloud` with the sample's rows in random order, so that any run of tiles is a random subsample. */
void mf_load_cloud(mf_cloud *cloud, mf_sample sample, mf_units units, const mf_team *team);

/* Fills `cloud` with N(0, sd^2 I) points. A Latin hypercube has the same law and margins free of noise. */
void mf_draw_cloud(mf_cloud *cloud, size_t rows, double sd, bool latin);

/* Starts the sketch about `centre`, which is borrowed until the sketch is stopped with NULL. */
void mf_keep_floats(mf_cloud *cloud, const double *centre, const mf_team *team);

void mf_copy_cloud(mf_cloud *to, const mf_cloud *from);

/* Adds independent normal noise with these standard deviations to the columns. */
void mf_blur_cloud(mf_cloud *cloud, const double *sds);

/* Makes `count` moves on one tile, using another as `scratch`. Unless NULL, `logs` gains the forward steps' log slopes
 * for the first `rows` rows. */
void mf_move_tile(double *tile, size_t cols, const mf_move *moves, size_t count, double *scratch, double *logs,
                  size_t rows);
void mf_move_cloud(mf_cloud *cloud, const mf_move *moves, size_t count, const mf_team *team);

/* The arithmetic operations that the moves cost for each row. */
double mf_cost_of_moves(const mf_move *moves, size_t count, size_t cols);

/* `projections` has room for whole tiles. */
void mf_project_cloud(double *projections, const mf_cloud *cloud, const double *direction, const mf_team *team);

/* The root mean squared distance from `origin` to where `count` more moves would take `cloud`, over its first `tiles`. */
double mf_cloud_movement(const mf_cloud *origin, const mf_cloud *cloud, const mf_move *moves, size_t count,
                         size_t tiles, const mf_team *team);

#endif
