#ifndef MF_CHECKS_ENERGY_H
#define MF_CHECKS_ENERGY_H

#include "base/matrix.h"

/* Each column of `masses` puts a signed mass on each value of `line`, which has one column. With F their running sum,
 * `integrals` gets the integrals of F and of its square between the extreme values: a pair for each column. */
void mf_integrate_masses(mf_sample line, mf_matrix masses, double *integrals);

#endif
