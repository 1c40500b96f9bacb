#include "transport/map.h"

#include "base/linalg.h"
#include "base/workspace.h"
#include "cloud/gaussian.h"

#include <string.h>

mf_map mf_new_map(size_t cols, bool smooth) {
  return (mf_map){.cols = cols,
                  .smooth = smooth,
                  .affine_values = MF_NEW(double, MF_MOST_AFFINES *cols *(cols + 1)),
                  .affine_after = MF_NEW(int, MF_MOST_AFFINES)};
}

static void *enlarged(const void *old, size_t used, size_t room, size_t size) {
  void *larger = mf_allocate(room, size);
  return used > 0 ? memcpy(larger, old, used * size) : larger;
}

void mf_reserve_steps(mf_map *map, size_t steps, size_t knots_each) {
  if (map->steps + steps > map->step_room) {
    map->step_room = 2 * (map->steps + steps);
    map->directions = enlarged(map->directions, map->steps * map->cols, map->step_room * map->cols, sizeof(double));
    map->knot_counts = enlarged(map->knot_counts, map->steps, map->step_room, sizeof(int));
  }
  if (map->knots + steps * knots_each > map->knot_room) {
    map->knot_room = 2 * (map->knots + steps * knots_each);
    map->from = enlarged(map->from, map->knots, map->knot_room, sizeof(double));
    map->to = enlarged(map->to, map->knots, map->knot_room, sizeof(double));
  }
}

mf_knots mf_next_knots(const mf_map *map) { return (mf_knots){map->from + map->knots, map->to + map->knots, 0}; }

void mf_add_step(mf_map *map, const double *direction, mf_knots knots) {
  memcpy(map->directions + map->steps * map->cols, direction, map->cols * sizeof(double));
  map->knot_counts[map->steps++] = (int)knots.count;
  map->knots += knots.count;
}

void mf_copy_step(mf_map *map, const double *direction, mf_knots knots) {
  mf_reserve_steps(map, 1, knots.count);
  memcpy(mf_next_knots(map).from, knots.from, knots.count * sizeof(double));
  memcpy(mf_next_knots(map).to, knots.to, knots.count * sizeof(double));
  mf_add_step(map, direction, knots);
}

static mf_affine affine_of(const mf_map *map, size_t index) {
  double *values = map->affine_values + index * map->cols * (map->cols + 1);
  return (mf_affine){values, values + map->cols * map->cols};
}

/* Affine maps with no step between them become one. */
void mf_add_affine(mf_map *map, mf_affine affine) {
  if (map->affines > 0 && (size_t)map->affine_after[map->affines - 1] == map->steps) {
    affine = mf_compose(map->cols, affine_of(map, --map->affines), affine);
  }
  const mf_affine stored = affine_of(map, map->affines);
  memcpy(stored.matrix, affine.matrix, map->cols * map->cols * sizeof(double));
  memcpy(stored.offset, affine.offset, map->cols * sizeof(double));
  map->affine_after[map->affines++] = (int)map->steps;
}

/* The map's steps as curves and directions, in the order in which a route takes them. */
typedef struct {
  mf_curve *curves;
  double *directions;
} itinerary;

static itinerary itinerary_of(const mf_map *map, bool inverse) {
  const size_t cols = map->cols;
  const itinerary steps = {MF_NEW(mf_curve, map->steps), MF_NEW(double, map->steps *cols)};
  mf_segment *segments = MF_NEW(mf_segment, map->knots + map->steps);
  for (size_t step = 0, knot = 0; step < map->steps; knot += (size_t)map->knot_counts[step++]) {
    const mf_knots knots = {map->from + knot, map->to + knot, (size_t)map->knot_counts[step]};
    const size_t place = inverse ? map->steps - 1 - step : step;
    steps.curves[place] = mf_curve_through(knots, map->smooth, inverse, segments + knot + step);
    memcpy(steps.directions + place * cols, map->directions + step * cols, cols * sizeof(double));
  }
  return steps;
}

/* Appends the steps from `first` up to `end`, in runs where the columns are enough to repay that. */
static void add_steps(mf_route *route, itinerary steps, size_t cols, size_t first, size_t end) {
  while (first < end) {
    const size_t count = end - first >= MF_STEP_RUN && cols > MF_STEP_RUN ? MF_STEP_RUN : 1;
    const double *directions = steps.directions + first * cols;
    for (size_t k = 1; k < count; k++) {
      for (size_t back = 1; back <= k; back++) {
        steps.curves[first + k].overlaps[back - 1] =
            mf_dot(cols, directions + k * cols, directions + (k - back) * cols);
      }
    }
    route->moves[route->count++] = (mf_move){count, directions, steps.curves + first, {NULL, NULL}};
    first += count;
  }
}

bool mf_plan_route(mf_route *route, const mf_map *map, bool inverse, bool jacobian) {
  const size_t cols = map->cols;
  const itinerary steps = itinerary_of(map, inverse);
  *route = (mf_route){MF_NEW(mf_move, map->steps + map->affines), 0, 0};
  size_t taken = 0;
  for (size_t k = 0; k < map->affines; k++) {
    const size_t index = inverse ? map->affines - 1 - k : k, after = (size_t)map->affine_after[index];
    const size_t place = inverse ? map->steps - after : after;
    add_steps(route, steps, cols, taken, place);
    taken = place;
    mf_affine affine = affine_of(map, index);
    if (jacobian) route->log_determinant += mf_log_abs_determinant(cols, affine.matrix);
    if (inverse) {
      double *undone = mf_inverse(cols, affine.matrix);
      if (!undone) return false;
      affine = mf_affine_sending(cols, undone, affine.offset, NULL);
    }
    route->moves[route->count++] = (mf_move){.affine = affine};
  }
  add_steps(route, steps, cols, taken, map->steps);
  return true;
}
