/* Sliced average variance estimation (Cook and Weisberg, 1991) and directional regression (Li and Wang, 2007), with two
 * samples as the slices. Main thread only. */
#ifndef MF_SEARCH_SAVE_H
#define MF_SEARCH_SAVE_H

#include "cloud/moments.h"

/* Adds the top eigenvector of a matrix of the two samples' moments, after whitening them together, to `direction`,
 * which is zero. */
void mf_save_direction(double *direction, const mf_moments sides[2], bool directional);

#endif
