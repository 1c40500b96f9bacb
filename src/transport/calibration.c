#include "transport/calibration.h"

#include "base/workspace.h"
#include "transport/scoring.h"

#include <Rmath.h>
#include <math.h>

typedef mf_margin margin_fitter(const mf_distribution *distribution, mf_knots room);

typedef struct {
  const mf_cloud *cloud;
  margin_fitter *fit;
  mf_margin *margins;
  double *columns;    /* one for each thread */
  mf_weighted *items; /* twice the rows for each thread */
} fitting;

static void fit_column(void *context, size_t col, int thread) {
  const fitting *job = context;
  const size_t room = mf_round_up(job->cloud->rows, MF_TILE);
  const mf_sample column = mf_column_of(job->cloud, col, job->columns + (size_t)thread * room);
  const mf_distribution distribution = mf_distribution_of(column, job->items + (size_t)thread * 2 * room);
  job->margins[col] = job->fit(&distribution, job->margins[col].knots);
}

static const mf_margin *fit_columns(const mf_cloud *cloud, margin_fitter *fit, size_t most_knots, const mf_team *team) {
  mf_margin *margins = MF_NEW(mf_margin, cloud->cols);
  double *knots = MF_NEW(double, 2 * most_knots * cloud->cols);
  for (size_t j = 0; j < cloud->cols; j++)
    margins[j].knots = (mf_knots){knots + 2 * j * most_knots, knots + (2 * j + 1) * most_knots, 0};
  const void *mark = mf_mark();
  const size_t room = (size_t)team->threads * mf_round_up(cloud->rows, MF_TILE);
  fitting job = {cloud, fit, margins, MF_NEW(double, room), MF_NEW(mf_weighted, 2 * room)};
  mf_team_run(team, cloud->cols, 30.0 * (double)cloud->rows, fit_column, &job);
  mf_release(mark);
  return margins;
}

const mf_margin *mf_margins_of(const mf_cloud *cloud, const mf_team *team) {
  return fit_columns(cloud, mf_fit_margin, MF_MOST_MARGIN_KNOTS, team);
}

/* The knots stand where those of a margin do, for as long as a few rows lie beyond them. */
enum { KNOTS_PER_SCORE = 3, OUTERMOST_KNOT = 12, FEWEST_ROWS_BEYOND = 3 };

/* Steps can fling a few particles far out. The furthest is fetched in, unless it is within half a score of its place.
 * Every correction fades out by the end of the tail, so that new rows beyond it do not inherit its noise. */
static void add_extreme(mf_knots *knots, mf_weighted point, double sign) {
  const double score = mf_score_of_share(point.weight) + sign / 2, end = sign * MF_FAR_SCORE;
  const bool fades = sign * point.value < MF_FAR_SCORE;
  if (fades && sign < 0) mf_add_knot(knots, end, end);
  if (sign * (point.value - score) > 0) mf_add_knot(knots, score, point.value);
  if (fades && sign > 0) mf_add_knot(knots, end, end);
}

/* A quantile is known only to within a row, and is left alone if it is that close. */
static mf_margin fit_calibration(const mf_distribution *distribution, mf_knots knots) {
  add_extreme(&knots, distribution->points[0], -1);
  for (int k = -OUTERMOST_KNOT; k <= OUTERMOST_KNOT; k++) {
    const double score = (double)k / KNOTS_PER_SCORE;
    if (k != 0 && mf_share_of_score(-fabs(score)) * distribution->size < FEWEST_ROWS_BEYOND) continue;
    const double error = mf_value_at_score(distribution, score) - score;
    const double one_row = 1 / (distribution->size * M_1_SQRT_2PI * exp(-score * score / 2));
    mf_add_knot(&knots, score, score + copysign(fmax(fabs(error) - one_row, 0), error));
  }
  add_extreme(&knots, distribution->points[distribution->count - 1], 1);
  return (mf_margin){knots, 1};
}

const mf_margin *mf_calibrate(mf_cloud *cloud, const mf_team *team) {
  const mf_margin *margins = fit_columns(cloud, fit_calibration, 2 * OUTERMOST_KNOT + 5, team);
  mf_make_move(cloud, mf_margins_move(margins, cloud->cols, true), team);
  return margins;
}
