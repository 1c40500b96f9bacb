/* One link of a chain: a pursuit between two samples' scores, and what makes it a near-optimal map between their
 * values. Main thread only. */
#ifndef MF_TRANSPORT_LINK_H
#define MF_TRANSPORT_LINK_H

#include "transport/pursuit.h"

typedef struct {
  mf_pursuit *pursuit; /* its particles hold the departure's scores */
  mf_sample target;
  mf_scoring departure, arrival;
  mf_units units;
  double source_size; /* the effective rows behind the particles */
  mf_cloud departed;  /* a copy of them, if the link may be refined */
} mf_link;

/* Fills a cloud with a sample's scores. */
void mf_load_scores(mf_cloud *cloud, mf_sample sample, mf_scoring scoring, const mf_team *team);

/* Makes the pursuit ready to run. */
void mf_open_link(mf_link *link);

/* After the pursuit, measures the movement that its map wastes. If that is clearly more than noise, the particles set
 * out again along a potential's gradient, and are pursued from there. */
void mf_refine_link(mf_link *link, mf_progress *progress, double share);

#endif
