/* The tail of a margin beyond its extreme row. Safe in a worker. */
#ifndef MF_TRANSFORM_TAIL_H
#define MF_TRANSFORM_TAIL_H

#include "transform/distribution.h"

enum { MF_TAIL_KNOTS = 6 };

/* Writes the knots of the lower (`side` 0) or upper tail, from the extreme row outwards. */
void mf_fit_tail(double scores[MF_TAIL_KNOTS], double values[MF_TAIL_KNOTS], const mf_distribution *distribution,
                 int side);

#endif
