/* The maps that join a sequence of samples. */
#ifndef MF_TRANSPORT_CHAIN_H
#define MF_TRANSPORT_CHAIN_H

#include "transport/pursuit.h"

typedef struct {
  const mf_sample *samples;
  const mf_scoring *scorings; /* one a sample */
  size_t count;
  mf_units units;
  size_t particles; /* drawn from N(0, base_sd^2 I) for a first map onto samples[0]; with 0 there is no such map */
  double base_sd;
  bool carried; /* each map starts from the particles as the last left them, not from the sample before */
  /* Hears of each map in order. The result lasts only for the call. */
  void (*deliver)(void *receiver, size_t index, const mf_result *result);
  void *receiver;
} mf_chain;

static inline size_t mf_map_count(const mf_chain *chain) { return chain->count - (chain->particles == 0); }

void mf_fit_chain(const mf_chain *chain, const mf_rules *rules, int threads, mf_progress *progress);

#endif
