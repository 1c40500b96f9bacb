#include "cloud/cloud.h"

#include "base/progress.h"
#include "base/random.h"
#include "base/workspace.h"

#include <Rmath.h>
#include <math.h>
#include <string.h>

mf_cloud mf_new_cloud(size_t rows, size_t cols, bool weighted) {
  const size_t room = mf_round_up(rows, MF_TILE);
  return (mf_cloud){MF_NEW(double, room *cols),
                    weighted ? MF_NEW(double, room) : NULL,
                    rows,
                    cols,
                    (double)rows,
                    MF_NEW(float, room *cols),
                    NULL};
}

size_t mf_choose_rows(size_t *rows, size_t most, const mf_cloud *cloud) {
  const size_t count = mf_min_size(most, cloud->rows);
  double total = 0, passed = 0;
  for (size_t row = 0; cloud->weights && row < cloud->rows; row++) total += cloud->weights[row];
  for (size_t i = 0, row = 0; i < count; i++) {
    const double wanted = total * ((double)i + 0.5) / (double)count;
    while (cloud->weights && row + 1 < cloud->rows && passed + cloud->weights[row] < wanted)
      passed += cloud->weights[row++];
    rows[i] = cloud->weights ? row : i;
  }
  return count;
}

/* Sets the number of rows, and clears the last tile for its filler. */
static void resize(mf_cloud *cloud, size_t rows) {
  cloud->rows = rows;
  cloud->size = (double)rows;
  memset(mf_tile_of(cloud, mf_tile_count(cloud) - 1), 0, cloud->cols * MF_TILE * sizeof(double));
}

static int *row_numbers(size_t rows) {
  int *order = MF_NEW(int, rows);
  for (size_t row = 0; row < rows; row++) order[row] = (int)row;
  return order;
}

typedef struct {
  const mf_cloud *cloud;
  const double *values;
  const int *order;
  mf_units units;
} loading;

static void load_column(void *context, size_t col, int thread) {
  (void)thread;
  const loading *job = context;
  const size_t rows = job->cloud->rows;
  const double *column = job->values + col * rows, centre = job->units.centre[col], factor = 1 / job->units.scale[col];
  for (size_t first = 0; first < rows; first += MF_TILE) {
    double *to = mf_cell(job->cloud, first, col);
    const size_t count = mf_min_size(MF_TILE, rows - first);
    for (size_t i = 0; i < count; i++) to[i] = (column[job->order[first + i]] - centre) * factor;
  }
}

void mf_load_cloud(mf_cloud *cloud, mf_sample sample, mf_units units, const mf_team *team) {
  const void *mark = mf_mark();
  int *order = row_numbers(sample.rows);
  mf_shuffle(order, sample.rows, sample.rows);
  resize(cloud, sample.rows);
  loading job = {cloud, sample.values, order, units};
  mf_team_run(team, sample.cols, 20.0 * (double)sample.rows, load_column, &job);
  if (cloud->weights) {
    double total = 0, squares = 0;
    for (size_t row = 0; row < sample.rows; row++) {
      const double weight = cloud->weights[row] = sample.weights ? sample.weights[order[row]] : 1;
      total += weight, squares += weight * weight;
    }
    cloud->size = total * total / squares;
  }
  mf_release(mark);
}

void mf_draw_cloud(mf_cloud *cloud, size_t rows, double sd, bool latin) {
  const void *mark = mf_mark();
  resize(cloud, rows);
  int *order = row_numbers(rows);
  double *scores = MF_NEW(double, rows);
  for (size_t i = 0; latin && i < rows; i++) scores[i] = Rf_qnorm5(((double)i + 0.5) / (double)rows, 0, 1, 1, 0);
  for (size_t col = 0; col < cloud->cols; col++) {
    mf_poll_interrupt();
    if (latin) mf_shuffle(order, rows, rows);
    for (size_t row = 0; row < rows; row++) *mf_cell(cloud, row, col) = sd * (latin ? scores[order[row]] : mf_normal());
  }
  for (size_t row = 0; cloud->weights && row < rows; row++) cloud->weights[row] = 1;
  mf_release(mark);
}

void mf_copy_cloud(mf_cloud *to, const mf_cloud *from) {
  to->rows = from->rows;
  to->size = from->size;
  memcpy(to->values, from->values, mf_tile_count(from) * from->cols * MF_TILE * sizeof(double));
}

void mf_blur_cloud(mf_cloud *cloud, const double *sds) {
  for (size_t col = 0; col < cloud->cols; col++) {
    mf_poll_interrupt();
    for (size_t row = 0; row < cloud->rows; row++) *mf_cell(cloud, row, col) += sds[col] * mf_normal();
  }
}

void mf_move_tile(double *tile, size_t cols, const mf_move *moves, size_t count, double *scratch, double *logs,
                  size_t rows) {
  double slopes[MF_STEP_RUN * MF_TILE];
  for (size_t k = 0; k < count; k++) {
    if (moves[k].steps > 0) {
      mf_tiles()->steps(tile, cols, moves[k].directions, moves[k].curves, moves[k].steps, logs ? slopes : NULL);
      for (size_t i = 0; logs && i < rows; i++) {
        double product = 1;
        for (size_t step = 0; step < moves[k].steps; step++) product *= slopes[step * MF_TILE + i];
        logs[i] += log(product);
      }
    } else {
      mf_tiles()->combine(scratch, tile, cols, moves[k].affine.matrix, moves[k].affine.offset, cols);
      memcpy(tile, scratch, cols * MF_TILE * sizeof(double));
    }
  }
}

double mf_cost_of_moves(const mf_move *moves, size_t count, size_t cols) {
  size_t operations = 0;
  for (size_t k = 0; k < count; k++)
    operations += moves[k].steps > 0 ? moves[k].steps * (4 * cols + 50) : 2 * cols * cols;
  return (double)operations;
}

typedef struct {
  const mf_cloud *cloud, *origin;
  const mf_team *team;
  const mf_move *moves;
  size_t count;
  const double *direction;
  double *results;
  size_t tiles;
} pass;

static double values_in_tile(const mf_cloud *cloud) { return (double)(cloud->cols * MF_TILE); }

static void floats_task(void *context, size_t tile, int thread) {
  (void)thread;
  const mf_cloud *cloud = ((const pass *)context)->cloud;
  if (!cloud->float_centre) return;
  mf_tiles()->to_floats(mf_floats_of(cloud, tile), mf_tile_of(cloud, tile), cloud->cols, cloud->float_centre);
}

void mf_keep_floats(mf_cloud *cloud, const double *centre, const mf_team *team) {
  pass job = {.cloud = cloud};
  cloud->float_centre = centre;
  if (centre) mf_team_run(team, mf_tile_count(cloud), 4 * values_in_tile(cloud), floats_task, &job);
}

static void move_task(void *context, size_t tile, int thread) {
  const pass *job = context;
  mf_move_tile(mf_tile_of(job->cloud, tile), job->cloud->cols, job->moves, job->count, mf_scratch(job->team, thread),
               NULL, 0);
  floats_task(context, tile, thread);
}

void mf_move_cloud(mf_cloud *cloud, const mf_move *moves, size_t count, const mf_team *team) {
  pass job = {.cloud = cloud, .team = team, .moves = moves, .count = count};
  mf_team_run(team, mf_tile_count(cloud), MF_TILE * mf_cost_of_moves(moves, count, cloud->cols), move_task, &job);
}

static void project_task(void *context, size_t tile, int thread) {
  (void)thread;
  const pass *job = context;
  const double no_offset = 0;
  mf_tiles()->combine(job->results + tile * MF_TILE, mf_tile_of(job->cloud, tile), job->cloud->cols, job->direction,
                      &no_offset, 1);
}

void mf_project_cloud(double *projections, const mf_cloud *cloud, const double *direction, const mf_team *team) {
  pass job = {.cloud = cloud, .direction = direction, .results = projections};
  mf_team_run(team, mf_tile_count(cloud), 2 * values_in_tile(cloud), project_task, &job);
}

enum { MOVEMENT_BLOCKS = 16 };

static void movement_task(void *context, size_t block, int thread) {
  const pass *job = context;
  const mf_cloud *cloud = job->cloud;
  double squares[MF_TILE], total = 0, mass = 0, *viewed = mf_scratch(job->team, thread);
  for (size_t tile = block * job->tiles / MOVEMENT_BLOCKS; tile < (block + 1) * job->tiles / MOVEMENT_BLOCKS; tile++) {
    const double *now = mf_tile_of(cloud, tile);
    if (job->count > 0) {
      now = memcpy(viewed, now, cloud->cols * MF_TILE * sizeof(double));
      mf_move_tile(viewed, cloud->cols, job->moves, job->count, viewed + cloud->cols * MF_TILE, NULL, 0);
    }
    mf_tiles()->distances(squares, mf_tile_of(job->origin, tile), now, cloud->cols);
    for (size_t i = 0; i < mf_rows_in(cloud->rows, tile); i++) {
      const double weight = mf_weight_of(cloud, tile * MF_TILE + i);
      total += weight * squares[i], mass += weight;
    }
  }
  job->results[2 * block] = total, job->results[2 * block + 1] = mass;
}

double mf_cloud_movement(const mf_cloud *origin, const mf_cloud *cloud, const mf_move *moves, size_t count,
                         size_t tiles, const mf_team *team) {
  double sums[2 * MOVEMENT_BLOCKS], total = 0, mass = 0;
  pass job = {cloud, origin, team, moves, count, NULL, sums, mf_min_size(tiles, mf_tile_count(cloud))};
  const double operations =
      (double)job.tiles * (4 * values_in_tile(cloud) + MF_TILE * mf_cost_of_moves(moves, count, cloud->cols));
  mf_team_run(team, MOVEMENT_BLOCKS, operations / MOVEMENT_BLOCKS, movement_task, &job);
  for (size_t block = 0; block < MOVEMENT_BLOCKS; block++) total += sums[2 * block], mass += sums[2 * block + 1];
  return sqrt(total / mass);
}
