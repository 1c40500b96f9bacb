/* Making each column of a cloud standard normal. Main thread only. */
#ifndef MF_TRANSPORT_CALIBRATION_H
#define MF_TRANSPORT_CALIBRATION_H

#include "cloud/cloud.h"
#include "transform/margin.h"

/* The columns' own margins, with fitted tails. */
const mf_margin *mf_margins_of(const mf_cloud *cloud, const mf_team *team);

/* For columns that are nearly normal already: moves the cloud so that they are, and returns the margins that it had.
 * Those shift beyond the particles' reach, so that the noise of their tails cannot multiply along a chain. */
const mf_margin *mf_calibrate(mf_cloud *cloud, const mf_team *team);

#endif
