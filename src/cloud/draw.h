/* Clouds of normal particles. Main thread only. */
#ifndef MF_CLOUD_DRAW_H
#define MF_CLOUD_DRAW_H

#include "cloud/cloud.h"

/* Fills `cloud` with independent N(0, sd^2 I) points. */
void mf_draw_cloud(mf_cloud *cloud, size_t rows, double sd);

/* The same law with far less noise: quasi-random points whose mean and covariance are exact. Any run of rows is spread
 * evenly too. */
void mf_draw_even_cloud(mf_cloud *cloud, size_t rows, double sd, const mf_team *team);

/* Adds independent normal noise with these standard deviations to the columns. */
void mf_blur_cloud(mf_cloud *cloud, const double *sds);

#endif
