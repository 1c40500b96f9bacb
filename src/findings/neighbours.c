#include "findings/neighbours.h"

#include "base/progress.h"
#include "base/sort.h"
#include "base/threads.h"
#include "base/workspace.h"
#include "findings/leaf.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>

enum { MOST_LEAVES = 1024, PROBES = 64, QUERIES_PER_TASK = 16 };

typedef struct {
  size_t column;
  double cut;
} split;

/* A node is a run of leaves. It splits at its middle leaf, whose number indexes `splits`. Every leaf but the last is
 * full. Rows are held twice, in the order of `rows`: one after another in `values`, and in `float_copies` leaf by
 * leaf and column by column, less `centre`, as floats. Those are quick to read, and rule out most rows. */
typedef struct {
  mf_matrix points;
  size_t leaves;
  int *rows;
  split *splits;
  double *values, *centre;
  float *float_copies;
  const mf_leaf_kernels *kernels;
} tree;

/* Clamping keeps squares finite, and never lengthens a distance. */
static float to_float(double offset) {
  const double most = 1e16;
  return (float)(offset > most ? most : offset > -most ? offset : -most);
}

/* Any centre is right, and one among the rows screens best. The median of three is safe from an outlier. */
static void choose_centre(const tree *index) {
  const size_t rows = index->points.rows;
  for (size_t j = 0; j < index->points.cols; j++) {
    const double *column = index->points.values + j * rows, first = column[0], last = column[rows - 1];
    index->centre[j] = fmax(fmin(first, last), fmin(fmax(first, last), column[rows / 2]));
  }
}

static size_t widest_column(const tree *index, size_t first, size_t count) {
  const size_t stride = mf_blocks(count, PROBES);
  size_t widest = 0;
  double most = -1;
  for (size_t j = 0; j < index->points.cols; j++) {
    const double *column = index->points.values + j * index->points.rows;
    double variation = 0;
    for (size_t i = first + stride; i < first + count; i += stride) {
      variation += fabs(column[index->rows[i]] - column[index->rows[i - stride]]);
    }
    if (variation > most) most = variation, widest = j;
  }
  return widest;
}

static void pack_leaf(const tree *index, size_t leaf, size_t count) {
  for (size_t j = 0; j < index->points.cols; j++) {
    const double *column = index->points.values + j * index->points.rows;
    for (size_t i = 0; i < count; i++) {
      const double value = column[index->rows[leaf * MF_LEAF + i]];
      index->values[(leaf * MF_LEAF + i) * index->points.cols + j] = value;
      index->float_copies[(leaf * index->points.cols + j) * MF_LEAF + i] = to_float(value - index->centre[j]);
    }
  }
}

/* `items` and `spare` each have room for every row. The depth is the logarithm of the leaves. */
// NOLINTNEXTLINE(misc-no-recursion)
static void grow(const tree *index, size_t low, size_t high, mf_weighted *items, mf_weighted *spare) {
  const size_t first = low * MF_LEAF, count = mf_min_size(high * MF_LEAF, index->points.rows) - first;
  if (high - low == 1) {
    pack_leaf(index, low, count);
    return;
  }
  if (high - low > PROBES) mf_poll_interrupt();
  const size_t middle = low + (high - low) / 2, column = widest_column(index, first, count);
  int *rows = index->rows + first;
  const double *values = index->points.values + column * index->points.rows;
  for (size_t i = 0; i < count; i++) items[i] = (mf_weighted){values[rows[i]], rows[i]};
  mf_sort_weighted(items, count, spare);
  for (size_t i = 0; i < count; i++) rows[i] = (int)items[i].weight;
  index->splits[middle] = (split){column, items[(middle - low) * MF_LEAF].value};
  grow(index, low, middle, items, spare);
  grow(index, middle, high, items, spare);
}

/* One query. `gaps` holds its distance from the present node along each column, and `best` its squared distances. A
 * row whose float copy is beyond `reach`, also squared, cannot improve on them. */
typedef struct {
  const tree *index;
  double *point, *gaps;
  float *float_copy;
  mf_neighbours best;
  size_t held, leaves_left;
  double reach, blur;
} search;

static bool could_improve(const search *state, double square) {
  return state->held < state->best.count || square < state->best.distances[state->held - 1];
}

/* Rounding to floats moves a near row by at most `blur`, and its square by a further share of about cols * epsilon. */
static void keep_row(search *state, int row, double square) {
  const mf_neighbours best = state->best;
  if (state->held < best.count) state->held++;
  size_t place = state->held - 1;
  for (; place > 0 && best.distances[place - 1] > square; place--) {
    best.distances[place] = best.distances[place - 1], best.rows[place] = best.rows[place - 1];
  }
  best.distances[place] = square, best.rows[place] = row + 1;
  if (state->held < best.count) return;
  const double farthest = sqrt(best.distances[best.count - 1]) + state->blur;
  state->reach = farthest * farthest * (1 + (double)(state->index->points.cols + 8) * FLT_EPSILON) + FLT_MIN;
}

static void scan_leaf(search *state, size_t leaf) {
  const tree *index = state->index;
  const size_t cols = index->points.cols, first = leaf * MF_LEAF;
  float rough[MF_LEAF];
  const bool any_near =
      index->kernels->screen(index->float_copies + first * cols, state->float_copy, cols, rough) <= state->reach;
  for (size_t i = 0; any_near && i < mf_min_size(MF_LEAF, index->points.rows - first); i++) {
    if (rough[i] > state->reach) continue;
    const double square = index->kernels->squared_distance(index->values + (first + i) * cols, state->point, cols);
    if (could_improve(state, square)) keep_row(state, index->rows[first + i], square);
  }
  if (state->held == state->best.count) state->leaves_left--;
}

/* `square` is the squared distance to the node's box, kept up a column at a time (Arya and Mount, 1993). */
// NOLINTNEXTLINE(misc-no-recursion)
static void descend(search *state, size_t low, size_t high, double square) {
  if (state->leaves_left == 0 || !could_improve(state, square)) return;
  if (high - low == 1) {
    scan_leaf(state, low);
    return;
  }
  const size_t middle = low + (high - low) / 2;
  const split at = state->index->splits[middle];
  const double gap = state->point[at.column] - at.cut, before = state->gaps[at.column];
  const bool below = gap < 0;
  descend(state, below ? low : middle, below ? middle : high, square);
  state->gaps[at.column] = gap;
  descend(state, below ? middle : low, below ? high : middle, square + gap * gap - before * before);
  state->gaps[at.column] = before;
}

typedef struct {
  const tree *index;
  mf_matrix queries;
  mf_neighbours found;
  double *room;
  float *float_copies;
  size_t room_each, first;
} batch;

static void search_task(void *context, size_t task, int thread) {
  const batch *work = context;
  const size_t cols = work->queries.cols, count = work->found.count, first = (work->first + task) * QUERIES_PER_TASK;
  double *point = work->room + (size_t)thread * work->room_each;
  float *float_copy = work->float_copies + (size_t)thread * work->room_each;
  for (size_t q = first; q < mf_min_size(first + QUERIES_PER_TASK, work->queries.rows); q++) {
    const mf_neighbours best = {work->found.rows + q * count, work->found.distances + q * count, count};
    search state = {work->index, point, point + cols, float_copy, best, 0, MOST_LEAVES, INFINITY, 0};
    double square = 0;
    for (size_t j = 0; j < cols; j++) {
      point[j] = work->queries.values[j * work->queries.rows + q], state.gaps[j] = 0;
      float_copy[j] = to_float(point[j] - work->index->centre[j]);
      square += (double)float_copy[j] * float_copy[j];
    }
    state.blur = 2 * FLT_EPSILON * sqrt(square);
    descend(&state, 0, work->index->leaves, 0);
    for (size_t k = 0; k < count; k++) best.distances[k] = sqrt(best.distances[k]);
  }
}

void mf_find_neighbours(mf_matrix reference, mf_matrix queries, mf_neighbours found, int threads) {
  const size_t leaves = mf_blocks(reference.rows, MF_LEAF), cols = reference.cols;
  const tree index = {.points = reference,
                      .leaves = leaves,
                      .rows = MF_NEW(int, reference.rows),
                      .splits = MF_NEW(split, leaves),
                      .values = MF_NEW(double, reference.rows *cols),
                      .centre = MF_NEW(double, cols),
                      .float_copies = MF_ZEROS(float, (leaves * MF_LEAF) * cols),
                      .kernels = MF_CURRENT_PATH(mf_leaf_kernels)};
  choose_centre(&index);
  for (size_t i = 0; i < reference.rows; i++) index.rows[i] = (int)i;
  grow(&index, 0, leaves, MF_NEW(mf_weighted, reference.rows), MF_NEW(mf_weighted, reference.rows));

  const size_t tasks = mf_blocks(queries.rows, QUERIES_PER_TASK), room_each = mf_round_up(2 * cols, 16);
  const size_t worst_task = mf_min_size(leaves, MOST_LEAVES) * MF_LEAF * cols * QUERIES_PER_TASK;
  const int team = mf_threads_for(threads, (double)tasks * (double)worst_task);
  const size_t between_polls = (size_t)team * (1 + 200000000 / (1 + worst_task));
  batch work = {
      &index,    queries, found, MF_NEW(double, (size_t)team *room_each), MF_NEW(float, (size_t)team *room_each),
      room_each, 0};
  for (; work.first < tasks; work.first += between_polls) {
    mf_parallel(team, mf_min_size(between_polls, tasks - work.first), search_task, &work);
    mf_poll_interrupt();
  }
}
