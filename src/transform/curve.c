#include "transform/curve.h"

#include <float.h>
#include <math.h>

void mf_add_knot(mf_knots *knots, double from, double to) {
  if (knots->count > 0) {
    const double least_slope = 1e-9, resolution = 64 * DBL_EPSILON;
    const double width = from - knots->from[knots->count - 1], last = knots->to[knots->count - 1];
    if (!(width > resolution * fabs(from) + DBL_MIN / DBL_EPSILON)) return;
    const double least = last + least_slope * width + resolution * fabs(last);
    if (!(to > least)) to = least;
  }
  knots->from[knots->count] = from;
  knots->to[knots->count++] = to;
}

/* The slope at a knot is the harmonic mean of the chords that meet there, so it is never above twice either, and a
 * steep segment, which crosses a gap in the target, keeps its mass near its ends. */
mf_curve mf_curve_with_slope(mf_knots knots, double outer_slope, bool smooth, bool inverse, mf_segment *segments) {
  const double *in = inverse ? knots.to : knots.from, *out = inverse ? knots.from : knots.to;
  const size_t last = knots.count - 1;
  const double per_width = inverse ? 1 / outer_slope : 1, height = inverse ? 1 : outer_slope;
  segments[0] = (mf_segment){in[0], per_width, out[0], height, 1, 1};
  segments[last + 1] = (mf_segment){in[last], per_width, out[last], height, 1, 1};
  for (size_t k = 0; k < last; k++) {
    segments[k + 1] = (mf_segment){in[k], 1 / (in[k + 1] - in[k]), out[k], out[k + 1] - out[k], 1, 1};
  }
  for (size_t k = 0; smooth && k <= last; k++) {
    mf_segment *left = segments + k, *right = left + 1;
    const double before = left->height * left->per_width, after = right->height * right->per_width;
    const double per_mean = 2 / (before + after);
    if (k > 0) left->last_slope = (inverse ? before : after) * per_mean;
    if (k < last) right->first_slope = (inverse ? after : before) * per_mean;
  }
  return (mf_curve){in, segments, knots.count, inverse, {0}};
}
