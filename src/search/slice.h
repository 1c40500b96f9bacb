/* Slices: the two clouds' distributions along a direction, from binned counts or, where those are too coarse, sorting. */
#ifndef MF_SEARCH_SLICE_H
#define MF_SEARCH_SLICE_H

#include "base/sort.h"
#include "cloud/gaussian.h"

enum { MF_SOURCE, MF_TARGET, MF_SIDES };
enum { MF_SLICE_BATCH = 8, MF_MOST_EDGES = 2048, MF_SUBSAMPLE_ROWS = 1 << 15 };

/* below[side][k] is the share of that side below at[k]. It runs from 0 to 1 over `edges` increasing positions, and is
 * taken as linear between them. Borrowed from the slicer until its next slice. */
typedef struct {
  const double *at, *below[MF_SIDES];
  size_t edges;
  double size[MF_SIDES]; /* effective rows */
  double borrowed_noise; /* the slicer's */
  bool coarse;           /* much of the mass is in one bin, or some is beyond the bins' reach */
} mf_shares;

/* The tiles that a search may look at, cyclically from `first`. A searched direction is tested on the others. */
typedef struct {
  size_t first, tiles;
} mf_window;

typedef struct {
  const mf_cloud *clouds[MF_SIDES];
  const mf_team *team;
  const mf_gaussian *shape; /* of the target; it scales the bins, and the float copies are about its mean */
  mf_window windows[MF_SIDES];
  double borrowed_noise; /* what the source carries from samples that it was fitted to, as 1 / rows */
  float *directions;
  double scales[MF_SLICE_BATCH], centres[MF_SLICE_BATCH];
  size_t count, tiles[MF_SIDES];
  int64_t *counts;
  double *edges, *table;
  double *projections[MF_SIDES];
  mf_weighted *sorted[MF_SIDES], *spare[MF_SIDES];
} mf_slicer;

/* For clouds with no more rows than these have now. */
mf_slicer mf_new_slicer(const mf_cloud *source, const mf_cloud *target, const mf_team *team);

/* Returns the standard deviation of `shape` along `direction`, and sets `scaled` to the direction divided by it. */
double mf_standardise(float *scaled, const double *direction, const mf_gaussian *shape);

/* Counts both clouds along up to MF_SLICE_BATCH unit directions, in one pass. A `subsample` covers only about 30,000
 * effective rows from each window on. Ever more rows would reveal ever slighter differences, and time would grow faster
 * than the data. */
void mf_count_slices(mf_slicer *slicer, const double *const *directions, size_t count, bool subsample);

/* One of the slices last counted, over all rows or those outside the windows. Each index has its own room. */
mf_shares mf_counted_slice(const mf_slicer *slicer, size_t index, bool held_out);

/* Fills slicer->projections, and slicer->sorted. */
void mf_project_both(const mf_slicer *slicer, const double *direction);
void mf_sort_both(const mf_slicer *slicer, const double *direction);

/* The slice of what is in slicer->sorted. */
mf_shares mf_sorted_slice(const mf_slicer *slicer);

/* The variance of a difference between the sides' shares, over that of one row. */
static inline double mf_noise_of(const mf_shares *slice) {
  return 1 / slice->size[MF_SOURCE] + slice->borrowed_noise + 1 / slice->size[MF_TARGET];
}

/* The index-th of `count` + 1 shares from 0 to 1, spaced more closely in the tails. `count` is a power of two up to
 * MF_MOST_EDGES. */
double mf_arcsine_share(size_t index, size_t count);

#endif
