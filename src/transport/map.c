#include "transport/map.h"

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

mf_affine mf_affine_of(const mf_map *map, size_t index) {
  double *values = map->affine_values + index * map->cols * (map->cols + 1);
  return (mf_affine){values, values + map->cols * map->cols};
}

/* Affine maps with no step between them become one. */
void mf_add_affine(mf_map *map, mf_affine affine) {
  if (map->affines > 0 && (size_t)map->affine_after[map->affines - 1] == map->steps) {
    affine = mf_compose(map->cols, mf_affine_of(map, --map->affines), affine);
  }
  const mf_affine stored = mf_affine_of(map, map->affines);
  memcpy(stored.matrix, affine.matrix, map->cols * map->cols * sizeof(double));
  memcpy(stored.offset, affine.offset, map->cols * sizeof(double));
  map->affine_after[map->affines++] = (int)map->steps;
}
