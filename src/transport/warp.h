/* Normal scores for columns with heavy tails or sharp edges. Steps along oblique directions cannot build such tails, and
 * a few rows would rule every covariance. Those steps also blur an edge, and along a chain of maps the blurring and
 * sharpening would lose more points each time. So such columns are pursued on a scale where they are normal. Main
 * thread only. */
#ifndef MF_TRANSPORT_WARP_H
#define MF_TRANSPORT_WARP_H

#include "search/slice.h"

enum { MF_MOST_WARP_KNOTS = 64 };

/* Each gives one flag a column. The second wants an edge in both clouds. */
const bool *mf_heavy_columns(const mf_slicer *slicer, const mf_fence fences[MF_SIDES]);
const bool *mf_edged_columns(const mf_slicer *slicer);

/* For each side, appends knots from its values in slicer->sorted to a normal with the same median and a like spread.
 * It leaves those values standardised, so that the sides differ in shape alone. */
void mf_warp_knots(mf_knots knots[MF_SIDES], const mf_slicer *slicer);

#endif
