#include "neural/points.h"

#include "base/random.h"
#include "base/workspace.h"

/* Changing layout a band of rows at a time keeps both sides in cache. */
enum { BAND = 64 };

mf_points mf_new_points(size_t rows, size_t width) {
  return (mf_points){.rows = rows, .width = width, .values = mf_new_tile(rows, width)};
}

mf_points mf_narrow_points(mf_sample sample) {
  mf_points points = mf_new_points(sample.rows, sample.cols);
  const size_t stride = mf_stride(sample.cols);
  for (size_t top = 0; top < sample.rows; top += BAND) {
    for (size_t j = 0; j < sample.cols; j++) {
      for (size_t i = top; i < mf_min_size(sample.rows, top + BAND); i++) {
        points.values[i * stride + j] = (float)sample.values[j * sample.rows + i];
      }
    }
  }
  points.weights = sample.weights;
  points.cumulative = mf_cumulative_weights(sample.weights, sample.rows);
  return points;
}

const double *mf_cumulative_weights(const double *weights, size_t rows) {
  if (!weights) return NULL;
  double *cumulative = MF_ZEROS(double, rows + 1);
  for (size_t i = 0; i < rows; i++) cumulative[i + 1] = cumulative[i] + weights[i];
  return cumulative;
}

void mf_widen_points(const mf_points *points, mf_matrix out) {
  const size_t stride = mf_stride(points->width);
  for (size_t top = 0; top < out.rows; top += BAND) {
    for (size_t j = 0; j < out.cols; j++) {
      for (size_t i = top; i < mf_min_size(out.rows, top + BAND); i++) {
        out.values[j * out.rows + i] = (double)points->values[i * stride + j];
      }
    }
  }
}

size_t mf_row_at(const double *cumulative, mf_rows rows, double mass) {
  size_t row = rows.first;
  for (size_t span = rows.end - rows.first; span > 1; span -= span / 2) {
    if (cumulative[row + span / 2] <= mass) row += span / 2;
  }
  return row;
}

static size_t draw_weighted_row(const mf_points *points, mf_rows held_out) {
  const double *cumulative = points->cumulative;
  const double before = cumulative[held_out.first], after = cumulative[points->rows] - cumulative[held_out.end];
  const double mass = mf_uniform() * (before + after);
  if (mass < before || held_out.end == points->rows) return mf_row_at(cumulative, (mf_rows){0, held_out.first}, mass);
  return mf_row_at(cumulative, (mf_rows){held_out.end, points->rows}, mass - before + cumulative[held_out.end]);
}

void mf_draw_rows(const mf_points *points, mf_rows held_out, size_t count, int *drawn) {
  const size_t skipped = held_out.end - held_out.first;
  for (size_t i = 0; i < count; i++) {
    if (points->weights) {
      drawn[i] = (int)draw_weighted_row(points, held_out);
    } else if (count == points->rows && skipped == 0) {
      drawn[i] = (int)i;
    } else {
      const size_t row = mf_random_index(points->rows - skipped);
      drawn[i] = (int)(row < held_out.first ? row : row + skipped);
    }
  }
}
