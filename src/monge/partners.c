#include "monge/partners.h"

#include "base/random.h"
#include "base/workspace.h"
#include "monge/assignment.h"

#include <string.h>

void mf_gather_tile(float *tile, mf_points_by_row points, const int *rows) {
  for (size_t i = 0; i < MF_TILE; i++) {
    for (size_t j = 0; j < points.cols; j++) tile[j * MF_TILE + i] = points.values[(size_t)rows[i] * points.cols + j];
  }
}

typedef struct {
  mf_points_by_row x, y, partners;
  int *x_order, *y_order;
  mf_assignment *assignments; /* one a thread */
} matching;

/* More rounds average away more of a batch's noise, but gain little after these. Beside that noise, the auction's
 * tolerance is nothing. */
enum { ROUNDS = 6 };
static const float tolerance = 0.02F;

static void match_batch(void *context, size_t batch, int thread) {
  const matching *job = context;
  const mf_assignment *own = job->assignments + thread;
  const size_t cols = job->x.cols;
  const int *x_rows = job->x_order + batch * own->rows, *y_rows = job->y_order + batch * own->rows;
  for (size_t i = 0; i < own->rows; i++)
    memcpy(own->x + i * cols, job->x.values + (size_t)x_rows[i] * cols, cols * sizeof(float));
  for (size_t first = 0; first < own->rows; first += MF_TILE)
    mf_gather_tile(own->y + first * cols, job->y, y_rows + first);
  mf_assign(own, tolerance);
  const float share = 1.0F / (float)ROUNDS;
  for (size_t i = 0; i < own->rows; i++) {
    const float *partner = job->y.values + (size_t)y_rows[own->partners[i]] * cols;
    for (size_t j = 0; j < cols; j++) job->partners.values[(size_t)x_rows[i] * cols + j] += share * partner[j];
  }
}

mf_points_by_row mf_find_partners(mf_points_by_row x, mf_points_by_row y, const mf_team *team) {
  const mf_points_by_row partners = {MF_ZEROS(float, x.rows *x.cols), x.rows, x.cols};
  const void *mark = mf_mark();
  matching job = {
      x, y, partners, mf_row_numbers(x.rows), mf_row_numbers(x.rows), MF_NEW(mf_assignment, (size_t)team->threads)};
  for (int thread = 0; thread < team->threads; thread++)
    job.assignments[thread] = mf_new_assignment(MF_ASSIGNED_ROWS, x.cols);
  for (int round = 0; round < ROUNDS; round++) {
    mf_shuffle(job.x_order, x.rows, x.rows);
    mf_shuffle(job.y_order, x.rows, x.rows);
    mf_team_run(team, x.rows / MF_ASSIGNED_ROWS, 100.0 * MF_ASSIGNED_ROWS * MF_ASSIGNED_ROWS, match_batch, &job);
  }
  mf_release(mark);
  return partners;
}
