/* A sample in single precision, laid out as one tall tile. Main thread only, but for the inline functions. */
#ifndef MF_NEURAL_POINTS_H
#define MF_NEURAL_POINTS_H

#include "neural/tile.h"

typedef struct {
  size_t rows, width;
  float *values;
  const double *weights;    /* NULL when rows count equally */
  const double *cumulative; /* with weights: the total before each row, and then of all */
} mf_points;

mf_points mf_new_points(size_t rows, size_t width);
mf_points mf_narrow_points(mf_sample sample);
const double *mf_cumulative_weights(const double *weights, size_t rows); /* NULL for NULL */

/* Writes the first out.rows rows in R's layout. */
void mf_widen_points(const mf_points *points, mf_matrix out);

static inline float *mf_row(const mf_points *points, size_t row) {
  return points->values + row * mf_stride(points->width);
}

static inline double mf_row_weight(const mf_points *points, size_t row) {
  return points->weights ? points->weights[row] : 1;
}

/* A view of some rows, for evaluation; it cannot be drawn from. */
static inline mf_points mf_some_rows(const mf_points *points, mf_rows rows) {
  return (mf_points){rows.end - rows.first, points->width, mf_row(points, rows.first),
                     points->weights ? points->weights + rows.first : NULL, NULL};
}

/* The last of `rows` whose cumulative weight is at most `mass`. For workers too. */
size_t mf_row_at(const double *cumulative, mf_rows rows, double mass);

/* Draws `count` rows with replacement, by weight, from outside `held_out`, which leaves at least one. A
 * whole sample without weights is its own draw. */
void mf_draw_rows(const mf_points *points, mf_rows held_out, size_t count, int *drawn);

#endif
