#include "checks/forest.h"

#include "base/progress.h"
#include "base/random.h"
#include "base/workspace.h"

#include <math.h>
#include <string.h>

enum {
  CUTS = 16,     /* even steps across a node's ranks; finer cuts come with depth */
  MAX_DEPTH = 64 /* bounds the stack, far below which a tree has run out of rows */
};

/* The share of distinct rows in a bootstrap sample. */
static const double share_seen = 0.632;

typedef struct {
  mf_pooled pooled;
  const int *ranks; /* twice the midranks, column-major. A point mass then lies well apart from its neighbours */
  int *columns, *gathered, *votes;
  size_t tried, leaf;
  mf_forest_result result;
} forest;

typedef struct {
  int *rows;
  size_t count;
} row_set;

typedef struct {
  double data, draws;
} masses;

typedef struct {
  double purity;
  size_t column;
  int limit; /* ranks below it go left */
} split;

static const int *rank_columns(mf_sample x) {
  int *ranks = MF_NEW(int, x.rows *x.cols);
  mf_weighted *sorted = MF_NEW(mf_weighted, x.rows), *spare = MF_NEW(mf_weighted, x.rows);
  for (size_t j = 0; j < x.cols; j++) {
    mf_sort_column(x, j, sorted, spare);
    for (size_t start = 0, end; start < x.rows; start = end) {
      end = mf_end_of_tie(sorted, x.rows, start);
      for (size_t i = start; i < end; i++) ranks[j * x.rows + (size_t)sorted[i].weight] = (int)(start + end);
    }
  }
  return ranks;
}

/* Gini impurity falls by as much as this rises. */
static double purity_of(masses node) {
  return (node.data - node.draws) * (node.data - node.draws) / (node.data + node.draws + 1e-300);
}

/* `seen` holds the data's rows first, `data_count` of them. */
static void try_column(const forest *f, size_t column, row_set seen, size_t data_count, masses total, split *best) {
  const int *ranks = f->ranks + column * f->pooled.both.rows;
  const double *weights = f->pooled.both.weights;
  int low = ranks[seen.rows[0]], high = low;
  for (size_t i = 0; i < seen.count; i++) {
    const int rank = f->gathered[i] = ranks[seen.rows[i]];
    low = rank < low ? rank : low;
    high = rank > high ? rank : high;
  }
  int shift = 0;
  while ((high - low) >> shift >= CUTS) shift++;
  masses bins[CUTS] = {{0, 0}}, left = {0, 0};
  for (size_t i = 0; i < data_count; i++) bins[(f->gathered[i] - low) >> shift].data += weights[seen.rows[i]];
  for (size_t i = data_count; i < seen.count; i++) bins[(f->gathered[i] - low) >> shift].draws += weights[seen.rows[i]];
  for (int bin = 0; bin < (high - low) >> shift; bin++) {
    left = (masses){left.data + bins[bin].data, left.draws + bins[bin].draws};
    const masses right = {fabs(total.data - left.data), fabs(total.draws - left.draws)};
    const double purity = purity_of(left) + purity_of(right);
    if (purity > best->purity) *best = (split){purity, column, low + ((bin + 1) << shift)};
  }
}

/* Puts the rows that go left first, keeping the order on each side, and counts them. */
static size_t partition(const forest *f, row_set set, split cut) {
  const int *ranks = f->ranks + cut.column * f->pooled.both.rows;
  size_t left = 0, right = 0;
  for (size_t i = 0; i < set.count; i++) {
    const int row = set.rows[i], goes_left = ranks[row] < cut.limit;
    set.rows[left] = f->gathered[right] = row;
    left += (size_t)goes_left;
    right += (size_t)!goes_left;
  }
  memcpy(set.rows + left, f->gathered, right * sizeof(int));
  return left;
}

/* The rows that the tree has not seen go down beside those that shape it, so no tree is stored. */
static void grow_node(const forest *f, row_set seen, row_set unseen, int depth) { // NOLINT(misc-no-recursion)
  if (unseen.count == 0 || seen.count == 0) return;
  const double *weights = f->pooled.both.weights;
  masses total = {0, 0};
  size_t data_count = 0;
  while (data_count < seen.count && (size_t)seen.rows[data_count] < f->pooled.first_draw) {
    total.data += weights[seen.rows[data_count++]];
  }
  for (size_t i = data_count; i < seen.count; i++) total.draws += weights[seen.rows[i]];

  split best = {purity_of(total), 0, 0};
  if (seen.count > f->leaf && data_count > 0 && data_count < seen.count && depth < MAX_DEPTH) {
    mf_shuffle(f->columns, f->pooled.both.cols, f->tried);
    for (size_t j = 0; j < f->tried; j++) try_column(f, (size_t)f->columns[j], seen, data_count, total, &best);
  }
  if (best.limit == 0) {
    for (size_t i = 0; i < unseen.count; i++) {
      f->result.chances[unseen.rows[i]] += total.data / (total.data + total.draws);
      f->votes[unseen.rows[i]]++;
    }
    return;
  }
  f->result.importance[best.column] += best.purity - purity_of(total);
  const size_t a = partition(f, seen, best), b = partition(f, unseen, best);
  grow_node(f, (row_set){seen.rows, a}, (row_set){unseen.rows, b}, depth + 1);
  grow_node(f, (row_set){seen.rows + a, seen.count - a}, (row_set){unseen.rows + b, unseen.count - b}, depth + 1);
}

void mf_grow_forest(mf_pooled pooled, int trees, size_t leaf, mf_forest_result result) {
  const size_t rows = pooled.both.rows, cols = pooled.both.cols;
  const forest f = {.pooled = pooled,
                    .ranks = rank_columns(pooled.both),
                    .columns = MF_NEW(int, cols),
                    .gathered = MF_NEW(int, rows),
                    .votes = MF_ZEROS(int, rows),
                    .tried = (size_t)ceil(sqrt((double)cols)),
                    .leaf = leaf,
                    .result = result};
  for (size_t j = 0; j < cols; j++) f.columns[j] = (int)j;
  memset(result.chances, 0, rows * sizeof(double));
  memset(result.importance, 0, cols * sizeof(double));
  row_set seen = {MF_NEW(int, rows), 0}, unseen = {MF_NEW(int, rows), 0};
  for (int tree = 0; tree < trees; tree++) {
    mf_poll_interrupt();
    seen.count = unseen.count = 0;
    for (size_t i = 0; i < rows; i++) {
      row_set *set = mf_uniform() < share_seen ? &seen : &unseen;
      set->rows[set->count++] = (int)i;
    }
    grow_node(&f, seen, unseen, 0);
  }
  for (size_t i = 0; i < rows; i++) result.chances[i] = f.votes[i] > 0 ? result.chances[i] / f.votes[i] : 0.5;
}
