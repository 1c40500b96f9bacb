#include "checks/regions.h"

#include "base/progress.h"
#include "base/workspace.h"

#include <R_ext/Constants.h>
#include <math.h>

/* Bins are even in the arcsine of the share below, so the outermost hold 0.1% of the rows in one column and 2.4% in a
 * pair. The work grows with the square of the first number, and the fourth power of the second. */
enum { SINGLE_BINS = 48, PAIRED_BINS = 10 };

typedef struct {
  size_t column, count;
  int *bins;             /* for each row */
  double *lower, *upper; /* the values at the ends of each bin */
} binned;

/* For the data and for the draws. */
typedef struct {
  double mass[2], squares[2];
} cell;

/* A value that holds as many rows as a bin, or that is one of few, has a bin to itself. */
static binned bin_column(mf_sample x, size_t column, size_t bins) {
  binned b = {column, 0, MF_NEW(int, x.rows), MF_NEW(double, 3 * bins + 1), MF_NEW(double, 3 * bins + 1)};
  const void *mark = mf_mark();
  mf_weighted *sorted = MF_NEW(mf_weighted, x.rows);
  mf_sort_column(x, column, sorted, MF_NEW(mf_weighted, x.rows));
  size_t distinct = 0;
  for (size_t start = 0; start < x.rows; start = mf_end_of_tie(sorted, x.rows, start)) distinct++;
  double next_cut = 0;
  for (size_t start = 0, end, passed = 0, was_alone = 0; start < x.rows; start = end) {
    end = mf_end_of_tie(sorted, x.rows, start);
    const size_t alone = distinct <= bins || (end - start) * bins >= x.rows;
    if (alone || was_alone || (double)start >= next_cut) b.lower[b.count++] = sorted[start].value;
    while ((double)start >= next_cut) next_cut = (double)x.rows * (1 - cos(M_PI * (double)++passed / (double)bins)) / 2;
    b.upper[b.count - 1] = sorted[start].value;
    for (size_t i = start; i < end; i++) b.bins[(size_t)sorted[i].weight] = (int)b.count - 1;
    was_alone = alone;
  }
  mf_release(mark);
  return b;
}

static cell add_cells(cell a, cell b) {
  return (cell){{a.mass[0] + b.mass[0], a.mass[1] + b.mass[1]},
                {a.squares[0] + b.squares[0], a.squares[1] + b.squares[1]}};
}

static double divergence(double share, double expected) { return share > 0 ? share * log(share / expected) : 0; }

/* The log likelihood ratio of two binomial shares against one, or 0 if it cannot exceed `floor`. Weighted rows count as
 * Kish's effective number, by the weights within the region where those are larger. */
static double log_likelihood_ratio(cell inside, const double effective[2], double floor) {
  double size[2];
  for (int s = 0; s < 2; s++) {
    size[s] = inside.squares[s] * effective[s] > inside.mass[s] ? inside.mass[s] / inside.squares[s] : effective[s];
  }
  const double total = size[0] + size[1], common = (size[0] * inside.mass[0] + size[1] * inside.mass[1]) / total;
  const double gap = inside.mass[0] - inside.mass[1], variance = common * (1 - common);
  /* Pearson's statistic is an upper bound that needs no logarithm. */
  if (variance < 1e-12 || gap * gap * size[0] * size[1] <= floor * variance * total) return 0;
  double ratio = 0;
  for (int s = 0; s < 2; s++) {
    ratio += size[s] * (divergence(inside.mass[s], common) + divergence(1 - inside.mass[s], 1 - common));
  }
  return ratio;
}

static void set_range(mf_region *region, int side, binned b, size_t first, size_t last) {
  region->columns[side] = (double)b.column + 1;
  region->lower[side] = first == 0 && last > 0 ? -INFINITY : b.lower[first];
  region->upper[side] = last == b.count - 1 && first < last ? INFINITY : b.upper[last];
}

/* Two columns' bins, of which `b` has just one for a column alone, and the best region so far. */
typedef struct {
  binned a, b;
  double effective[2];
  mf_region best;
} scan;

/* `band` holds the cells of each of b's bins, summed over a's from `top` to `bottom`. */
static void scan_band(scan *s, const cell *band, size_t top, size_t bottom) {
  for (size_t left = 0; left < s->b.count; left++) {
    cell inside = {{0, 0}, {0, 0}};
    for (size_t right = left; right < s->b.count; right++) {
      inside = add_cells(inside, band[right]);
      const double ratio = log_likelihood_ratio(inside, s->effective, s->best.evidence);
      /* A region and its complement tie, but for rounding. The smaller is the one to tell of. */
      const double margin = inside.mass[0] + inside.mass[1] < s->best.shares[0] + s->best.shares[1] ? -1e-9 : 1e-9;
      if (ratio <= s->best.evidence * (1 + margin)) continue;
      s->best = (mf_region){.shares = {inside.mass[0], inside.mass[1]}, .evidence = ratio};
      for (int side = 0; side < 2; side++) set_range(&s->best, side, s->a, top, bottom);
      if (s->b.bins) set_range(&s->best, 1, s->b, left, right);
    }
  }
}

/* Tries every run of a's bins with every run of b's. */
static mf_region best_region(mf_pooled pooled, binned a, binned b) {
  const void *mark = mf_mark();
  cell *table = MF_ZEROS(cell, a.count * b.count), *band = MF_NEW(cell, b.count);
  double squares[2] = {0, 0};
  for (size_t i = 0; i < pooled.both.rows; i++) {
    const int side = i >= pooled.first_draw;
    const double weight = pooled.both.weights[i];
    cell *own = table + (size_t)a.bins[i] * b.count + (b.bins ? b.bins[i] : 0);
    own->mass[side] += weight;
    own->squares[side] += weight * weight;
    squares[side] += weight * weight;
  }
  scan s = {a, b, {1 / squares[0], 1 / squares[1]}, {.columns = {(double)a.column + 1, (double)b.column + 1}}};
  for (size_t top = 0; top < a.count; top++) {
    for (size_t j = 0; j < b.count; j++) band[j] = (cell){{0, 0}, {0, 0}};
    for (size_t bottom = top; bottom < a.count; bottom++) {
      for (size_t j = 0; j < b.count; j++) band[j] = add_cells(band[j], table[bottom * b.count + j]);
      scan_band(&s, band, top, bottom);
    }
  }
  s.best.evidence -= log((double)(a.count * (a.count + 1) * b.count * (b.count + 1)) / 4);
  mf_release(mark);
  return s.best;
}

void mf_find_regions(mf_pooled pooled, const int *paired, size_t paired_count, mf_region *regions) {
  for (size_t j = 0; j < pooled.both.cols; j++) {
    mf_poll_interrupt();
    const void *mark = mf_mark();
    *regions++ = best_region(pooled, bin_column(pooled.both, j, SINGLE_BINS), (binned){.column = j, .count = 1});
    mf_release(mark);
  }
  binned *coarse = MF_NEW(binned, paired_count);
  for (size_t j = 0; j < paired_count; j++) {
    coarse[j] = bin_column(pooled.both, (size_t)paired[j] - 1, PAIRED_BINS);
    for (size_t i = 0; i < j; i++) *regions++ = best_region(pooled, coarse[i], coarse[j]);
  }
}
