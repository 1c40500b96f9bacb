/* A transport map: steps along directions, with affine maps among them. */
#ifndef MF_TRANSPORT_MAP_H
#define MF_TRANSPORT_MAP_H

#include "cloud/cloud.h"

/* Step s moves along column s of `directions`, through the next knot_counts[s] entries of `from` and `to`. Affine map a
 * comes after affine_after[a] steps; it is `cols` x `cols` matrix entries followed by `cols` offsets. */
typedef struct {
  size_t cols, steps, knots, affines;
  double *directions, *from, *to, *affine_values;
  int *knot_counts, *affine_after;
  bool smooth;
  size_t step_room, knot_room;
} mf_map;

enum { MF_MOST_AFFINES = 3 };

/* Building. Only mf_next_knots() and mf_add_step() are safe in a worker, within the room reserved. */
mf_map mf_new_map(size_t cols, bool smooth);
void mf_reserve_steps(mf_map *map, size_t steps, size_t knots_each);
mf_knots mf_next_knots(const mf_map *map);
void mf_add_step(mf_map *map, const double *direction, mf_knots knots);
void mf_copy_step(mf_map *map, const double *direction, mf_knots knots); /* for knots held elsewhere */
void mf_add_affine(mf_map *map, mf_affine affine);

/* A map made ready to run in one direction. */
typedef struct {
  mf_move *moves;
  size_t count;
  double log_determinant; /* of the forward affine maps, if asked for */
} mf_route;

/* False when an affine map is singular. */
bool mf_plan_route(mf_route *route, const mf_map *map, bool inverse, bool jacobian);

#endif
