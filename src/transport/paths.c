#include "transport/paths.h"

#include "base/workspace.h"

#include <string.h>

typedef struct {
  mf_sample points;
  const mf_route *routes;
  size_t count;
  mf_team team;            /* each thread's scratch is a tile of values, one of scores, and room for the routes */
  double *const *arrivals; /* when carrying */
  double *log_jacobians;
  const mf_spline_query *query; /* when following */
  size_t backward, first_later; /* the inverse routes, and the knot that the next one reaches */
  mf_bundle *bundles;           /* one a thread, each with a tile for every knot */
  double *visits;
} journey;

static journey new_journey(mf_sample points, const mf_route *routes, size_t count, int threads) {
  size_t room = 0;
  for (size_t r = 0; r < count; r++) room = mf_max_size(room, mf_route_room(routes + r, points.cols));
  const mf_team team = mf_team_with_room(points.rows > MF_TILE ? threads : 1, 2 * points.cols * MF_TILE + room);
  return (journey){.points = points, .routes = routes, .count = count, .team = team};
}

static void depart(double *tile, mf_sample points, size_t index) {
  const size_t rows = mf_rows_in(points.rows, index);
  for (size_t j = 0; j < points.cols; j++) {
    const double *column = points.values + j * points.rows + index * MF_TILE;
    memcpy(tile + j * MF_TILE, column, rows * sizeof(double));
    for (size_t i = rows; i < MF_TILE; i++) tile[j * MF_TILE + i] = *column;
  }
}

static void carry_tile(void *context, size_t index, int thread) {
  const journey *job = context;
  const size_t cols = job->points.cols, all = job->points.rows, first = index * MF_TILE, rows = mf_rows_in(all, index);
  double *values = mf_scratch(&job->team, thread), *scores = values + cols * MF_TILE, logs[MF_TILE] = {0};
  depart(values, job->points, index);
  for (size_t r = 0; r < job->count; r++) {
    const bool arrives = job->arrivals[r] || r + 1 == job->count || !job->routes[r + 1].resumes;
    mf_take_route(values, scores, job->routes + r, cols, arrives, scores + cols * MF_TILE,
                  job->log_jacobians ? logs : NULL);
    for (size_t j = 0; job->arrivals[r] && j < cols; j++)
      memcpy(job->arrivals[r] + j * all + first, values + j * MF_TILE, rows * sizeof(double));
  }
  for (size_t i = 0; job->log_jacobians && i < rows; i++)
    job->log_jacobians[first + i] = job->count > 0 && job->routes->inverse ? -logs[i] : logs[i];
}

static void follow_tile(void *context, size_t index, int thread) {
  const journey *job = context;
  mf_bundle *paths = job->bundles + thread;
  const size_t cols = job->points.cols, area = cols * MF_TILE;
  double *start = mf_scratch(&job->team, thread), *scores = start + area;
  double *visits = job->visits + (size_t)thread * paths->knot_count * area;
  if (job->first_later > job->backward) start = visits + job->backward * area;
  depart(start, job->points, index);
  const double *last = start;
  for (size_t r = 0; r < job->count; r++) {
    const size_t knot = r < job->backward ? job->backward - 1 - r : r - job->backward + job->first_later;
    if (!job->routes[r].resumes) memcpy(visits + knot * area, r == job->backward ? start : last, area * sizeof(double));
    mf_take_route(visits + knot * area, scores, job->routes + r, cols, true, scores + area, NULL);
    last = visits + knot * area;
  }
  paths->count = mf_rows_in(job->points.rows, index);
  mf_interpolate_bundle(paths, job->query, index * MF_TILE);
}

static void travel(journey *job, size_t outputs, mf_task *task) {
  double operations = 20.0 * (double)(job->points.cols * outputs);
  for (size_t r = 0; r < job->count; r++) operations += mf_cost_of_route(job->routes + r, job->points.cols);
  mf_team_run(&job->team, mf_blocks(job->points.rows, MF_TILE), operations * MF_TILE, task, job);
}

void mf_carry(mf_sample points, const mf_route *routes, size_t count, double *const *arrivals, double *log_jacobians,
              int threads) {
  journey job = new_journey(points, routes, count, threads);
  job.arrivals = arrivals, job.log_jacobians = log_jacobians;
  travel(&job, count, carry_tile);
}

void mf_follow(mf_sample points, bool from_base, const mf_route *routes, size_t count, const double *knots,
               const mf_spline_query *query) {
  journey job = new_journey(points, routes, count, query->threads);
  const size_t knot_count = count + !from_base, area = points.cols * MF_TILE, threads = (size_t)job.team.threads;
  while (job.backward < count && routes[job.backward].inverse) job.backward++;
  job.first_later = job.backward + !from_base, job.query = query;
  job.bundles = MF_NEW(mf_bundle, threads), job.visits = MF_NEW(double, threads *knot_count *area);
  for (size_t thread = 0; thread < threads; thread++) {
    job.bundles[thread] = mf_new_bundle(knots, knot_count, mf_min_size(points.rows, MF_TILE), MF_TILE, points.cols);
    for (size_t k = 0; k < knot_count; k++)
      job.bundles[thread].positions[k] = job.visits + (thread * knot_count + k) * area;
  }
  travel(&job, knot_count + query->time_count, follow_tile);
}
