#include "transport/scoring.h"

#include "base/workspace.h"

#include <math.h>

mf_scoring mf_linear_scoring(mf_units units, size_t cols) {
  mf_margin *margins = MF_NEW(mf_margin, cols);
  double *knots = MF_ZEROS(double, cols + 1);
  for (size_t j = 0; j < cols; j++) {
    knots[j] = units.centre[j];
    margins[j] = (mf_margin){{knots + cols, knots + j, 1}, units.scale[j]};
  }
  return (mf_scoring){margins, NULL};
}

mf_move mf_margins_move(const mf_margin *margins, size_t cols, bool to_scores) {
  mf_curve *curves = MF_NEW(mf_curve, cols);
  for (size_t j = 0; j < cols; j++) curves[j] = mf_margin_curve(margins[j], to_scores);
  return mf_columns_move(curves);
}

static double *undone(const double *shear, size_t cols) {
  double *inverse = MF_NEW(double, cols *cols);
  for (size_t i = 0; i < cols * cols; i++) inverse[i] = i % (cols + 1) == 0 ? 1 : -shear[i];
  return inverse;
}

mf_moves mf_scoring_moves(mf_scoring scoring, size_t cols, bool to_scores) {
  mf_moves moves = {MF_NEW(mf_move, 3), 0};
  if (!scoring.margins) return moves;
  if (!to_scores) moves.items[moves.count++] = mf_margins_move(scoring.margins, cols, false);
  if (scoring.shear) {
    double *matrix = to_scores ? scoring.shear : undone(scoring.shear, cols);
    moves.items[moves.count++] = mf_affine_move((mf_affine){matrix, MF_ZEROS(double, cols)});
  }
  if (to_scores) moves.items[moves.count++] = mf_margins_move(scoring.margins, cols, true);
  return moves;
}

/* The root mean square of a margin's slope, over half a score at a time. Where a column has a gap or a long tail, that
 * is more than its spread, and so its ranks are disturbed less. Scores beyond 2 are left out, with any outliers. */
static double typical_slope(mf_margin margin, double scale) {
  enum { PIECES = 8 };
  const double width = 0.5, lowest = -width * PIECES / 2;
  const mf_curve curve = mf_margin_curve(margin, false);
  double values[PIECES + 1], squares = 0, total = 0;
  for (size_t k = 0; k <= PIECES; k++) values[k] = lowest + width * (double)k;
  mf_run_curve(values, values, PIECES + 1, &curve, NULL);
  for (size_t k = 0; k < PIECES; k++) {
    const double middle = lowest + width * ((double)k + 0.5), weight = exp(-middle * middle / 2);
    squares += weight * pow((values[k + 1] - values[k]) / scale / width, 2), total += weight;
  }
  return isnormal(squares) ? sqrt(squares / total) : 1e-100;
}

mf_metric mf_metric_of(mf_scoring scoring, mf_units units, size_t cols) {
  double *lengths = scoring.margins ? MF_NEW(double, cols) : NULL;
  double *mixing = scoring.shear ? undone(scoring.shear, cols) : NULL;
  for (size_t j = 0; lengths && j < cols; j++) lengths[j] = typical_slope(scoring.margins[j], units.scale[j]);
  for (size_t k = 0; mixing && k < cols; k++) {
    for (size_t j = 0; j < cols; j++) mixing[k * cols + j] *= units.scale[j] / units.scale[k];
  }
  return (mf_metric){lengths, mixing};
}
