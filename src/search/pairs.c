#include "search/pairs.h"

#include "base/threads.h"
#include "base/workspace.h"

#include <math.h>

enum { MOST_TILES = 32 };

typedef struct {
  const mf_slicer *slicer;
  const float *to_columns, *no_offsets;
  float *features[MF_SIDES]; /* a tile of the columns, then one of their centred squares */
  float *means[MF_SIDES];    /* of each feature times each centred square */
} screening;

static void screen_side(void *context, size_t side, int thread) {
  (void)thread;
  const screening *job = context;
  const mf_cloud *cloud = job->slicer->clouds[side];
  const mf_window window = job->slicer->windows[side];
  const size_t cols = cloud->cols, area = cols * MF_TILE;
  const float furthest = 3;
  float *columns = job->features[side], *squares = columns + area, roots[MF_TILE], total = 0;
  for (size_t at = 0; at < mf_min_size(window.tiles, MOST_TILES); at++) {
    const size_t tile = (window.first + at) % mf_tile_count(cloud), rows = mf_rows_in(cloud->rows, tile);
    for (size_t i = 0; i < MF_TILE; i++) {
      roots[i] = i < rows ? (float)sqrt(mf_weight_of(cloud, tile * MF_TILE + i)) : 0;
      total += roots[i] * roots[i];
    }
    mf_tiles()->combine_floats(columns, mf_floats_of(cloud, tile), cols, job->to_columns, job->no_offsets, cols);
    for (size_t first = 0; first < area; first += MF_TILE) {
      MF_SIDE_BY_SIDE for (size_t i = 0; i < MF_TILE; i++) {
        const float raised = columns[first + i] > -furthest ? columns[first + i] : -furthest;
        const float held = raised < furthest ? raised : furthest;
        columns[first + i] = held * roots[i];
        squares[first + i] = (held * held - 1) * roots[i];
      }
    }
    mf_tiles()->cross_floats(job->means[side], columns, MF_PAIR_KINDS * cols, squares, cols, false);
  }
  for (size_t i = 0; i < MF_PAIR_KINDS * cols * cols; i++) job->means[side][i] /= total;
}

void mf_find_pairs(mf_pair pairs[MF_PAIR_KINDS], const mf_slicer *slicer, const mf_gaussian *frame) {
  const size_t cols = frame->cols, features = MF_PAIR_KINDS * cols;
  float *to_columns = MF_NEW(float, cols *cols);
  for (size_t i = 0; i < cols * cols; i++) to_columns[i] = (float)(frame->root[i] / frame->sd[i / cols]);
  screening job = {slicer, to_columns, MF_ZEROS(float, cols), {NULL}, {NULL}};
  for (int side = 0; side < MF_SIDES; side++) {
    job.features[side] = MF_NEW(float, features *MF_TILE);
    job.means[side] = MF_ZEROS(float, features *cols);
  }
  mf_team_run(slicer->team, MF_SIDES, (double)(3 * cols * cols * MF_TILE * MOST_TILES), screen_side, &job);
  for (size_t kind = 0; kind < MF_PAIR_KINDS; kind++) {
    float widest = 0;
    pairs[kind] = (mf_pair){0, 1};
    for (size_t second = 0; second < cols; second++) {
      for (size_t first = 0; first < cols; first++) {
        const size_t at = second * features + kind * cols + first;
        const float gap = fabsf(job.means[MF_SOURCE][at] - job.means[MF_TARGET][at]);
        if (first != second && gap > widest) widest = gap, pairs[kind] = (mf_pair){first, second};
      }
    }
  }
}
