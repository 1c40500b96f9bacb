/* A transport map. Values go along the gradient of any potential and then to scores; through steps along directions,
 * with affine maps among them; through any calibration; and back to values. */
#ifndef MF_TRANSPORT_MAP_H
#define MF_TRANSPORT_MAP_H

#include "monge/potential.h"
#include "transport/scoring.h"

/* Step s moves along column s of `directions`, through the next knot_counts[s] entries of `from` and `to`. Affine map a
 * comes after affine_after[a] steps; it is `cols` x `cols` matrix entries followed by `cols` offsets. */
typedef struct {
  size_t cols, steps, knots, affines;
  double *directions, *from, *to, *affine_values;
  int *knot_counts, *affine_after;
  bool smooth;
  const mf_potential *potential; /* or NULL */
  mf_scoring departure, arrival;
  const mf_margin *calibration; /* the margins of the scores before it, or NULL */
  size_t step_room, knot_room;
} mf_map;

enum { MF_MOST_AFFINES = 2 };

/* Building. Only mf_next_knots() and mf_add_step() are safe in a worker, within the room reserved. */
mf_map mf_new_map(size_t cols, bool smooth);
void mf_reserve_steps(mf_map *map, size_t steps, size_t knots_each);
mf_knots mf_next_knots(const mf_map *map);
void mf_add_step(mf_map *map, const double *direction, mf_knots knots);
void mf_add_affine(mf_map *map, mf_affine affine);

mf_affine mf_affine_of(const mf_map *map, size_t index);

#endif
