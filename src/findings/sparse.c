#include "findings/sparse.h"

#include "base/progress.h"
#include "base/workspace.h"

#include <string.h>

bool mf_sparse_is_sound(mf_sparse x, size_t entries) {
  if (x.starts[0] != 0) return false;
  for (size_t j = 0; j < x.cols; j++) {
    if (x.starts[j + 1] < x.starts[j]) return false;
  }
  const size_t used = (size_t)x.starts[x.cols];
  if (used > entries) return false;
  for (size_t e = 0; e < used; e++) {
    if (x.row_of[e] < 0 || (size_t)x.row_of[e] >= x.rows) return false;
  }
  return true;
}

/* A feature's `totals` are its product with each contrast, then the weighted sum of its squares. */
static void add_entry(double *restrict totals, const mf_cell_contrasts *cells, size_t cell, double value) {
  const int place = cells->places[cell];
  if (place == 0) return;
  const size_t count = cells->contrasts.rows;
  const double *restrict contrast = cells->contrasts.values + (size_t)(place - 1) * count;
  for (size_t c = 0; c < count; c++) totals[c] += value * contrast[c];
  totals[count] += value * value * contrast[0];
}

static void write_feature(const double *totals, const mf_cell_contrasts *cells, mf_matrix sums, size_t feature) {
  const size_t count = cells->contrasts.rows, kept = cells->kept;
  double squares = 0;
  for (size_t c = 0; c < kept; c++) sums.values[feature + c * sums.rows] = totals[c];
  for (size_t c = kept; c < count; c++) squares += totals[c] * totals[c];
  sums.values[feature + kept * sums.rows] = squares;
  sums.values[feature + (kept + 1) * sums.rows] = totals[count];
}

static void sum_columns(mf_sparse x, const mf_cell_contrasts *cells, mf_matrix sums) {
  const size_t width = cells->contrasts.rows + 1;
  double *totals = MF_NEW(double, width);
  for (size_t j = 0; j < x.cols; j++) {
    memset(totals, 0, width * sizeof(double));
    for (int e = x.starts[j]; e < x.starts[j + 1]; e++) add_entry(totals, cells, (size_t)x.row_of[e], x.values[e]);
    write_feature(totals, cells, sums, j);
    mf_poll_interrupt();
  }
}

static void sum_rows(mf_sparse x, const mf_cell_contrasts *cells, mf_matrix sums) {
  const size_t width = cells->contrasts.rows + 1;
  double *totals = MF_ZEROS(double, width *x.rows);
  for (size_t j = 0; j < x.cols; j++) {
    if (cells->places[j] == 0) continue;
    for (int e = x.starts[j]; e < x.starts[j + 1]; e++) {
      add_entry(totals + (size_t)x.row_of[e] * width, cells, j, x.values[e]);
    }
    mf_poll_interrupt();
  }
  for (size_t i = 0; i < x.rows; i++) write_feature(totals + i * width, cells, sums, i);
}

void mf_sparse_sums(mf_sparse x, const mf_cell_contrasts *cells, mf_matrix sums) {
  (cells->wide ? sum_rows : sum_columns)(x, cells, sums);
}
