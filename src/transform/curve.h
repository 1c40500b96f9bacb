/* An increasing map of the line through knots, which is straight beyond the first and last. */
#ifndef MF_TRANSFORM_CURVE_H
#define MF_TRANSFORM_CURVE_H

#include "base/paths.h"

#include <stdbool.h>
#include <stddef.h>

/* Borrowed. The map sends from[k] to to[k], and both increase strictly. */
typedef struct {
  double *from, *to;
  size_t count;
} mf_knots;

/* Sends [start, start + 1 / per_width] to [base, base + height]. The slopes are relative to the chord's. The kernels
 * load the fields in pairs. */
typedef struct {
  double start, per_width, base, height, first_slope, last_slope;
} mf_segment;

enum { MF_STEP_RUN = 4 };

/* Ready to evaluate in one direction. Segment k ends at knots[k]. */
typedef struct {
  const double *knots;
  const mf_segment *segments;
  size_t count;
  bool inverse;
  /* In a run of steps, the cosines between this one's direction and those before it, nearest first. */
  double overlaps[MF_STEP_RUN - 1];
} mf_curve;

/* Appends a knot, unless it is too close to the last for the segment between them to be inverted. */
void mf_add_knot(mf_knots *knots, double from, double to);

/* Rational-quadratic segments if `smooth`, else straight ones. `segments` has room for one more than the knots, of
 * which there is at least one. */
mf_curve mf_curve_with_slope(mf_knots knots, double outer_slope, bool smooth, bool inverse, mf_segment *segments);

/* The same, shifting beyond the knots. */
static inline mf_curve mf_curve_through(mf_knots knots, bool smooth, bool inverse, mf_segment *segments) {
  return mf_curve_with_slope(knots, 1, smooth, inverse, segments);
}

/* The kernels take this many values at once. */
enum { MF_CURVE_BATCH = 64 };

typedef struct {
  /* Sends a batch of `values` along the curve, to `out`, which may be `values`. Unless NULL, `slopes` gets the forward
   * curve's derivative. */
  void (*evaluate)(double *out, const double *values, const mf_curve *curve, double *slopes);
  /* Likewise, but writes the distance that each value moves. */
  void (*displace)(double *out, const double *values, const mf_curve *curve, double *slopes);
} mf_curve_kernels;

MF_DECLARE_PATHS(mf_curve_kernels, mf_curve_path);

static inline const mf_curve_kernels *mf_curves(void) { return MF_CURRENT_PATH(mf_curve_path); }

#endif
