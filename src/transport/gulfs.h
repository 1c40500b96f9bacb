/* A gulf is a nearly empty stretch of a column, far wider than the groups that it parts. Beside it the groups are so thin
 * that the noise in a Gaussian map would reorder their rows by the other columns. Narrowing the gulfs prevents that, and
 * keeps the groups apart. */
#ifndef MF_TRANSPORT_GULFS_H
#define MF_TRANSPORT_GULFS_H

#include "search/slice.h"

enum { MF_MOST_GULFS = 8, MF_MOST_GULF_KNOTS = 4 * (MF_MOST_GULFS + 2) };

/* One flag for each of the target's columns. */
const bool *mf_gulfed_columns(const mf_slicer *slicer);

/* For each side that has gulfs in the column, appends the knots of a map that narrows them and keeps its span. */
void mf_gulf_knots(mf_knots knots[MF_SIDES], const mf_slicer *slicer, size_t col);

#endif
