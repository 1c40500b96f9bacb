/* Whether a slice shows more difference than sampling noise would. */
#ifndef MF_SEARCH_EVIDENCE_H
#define MF_SEARCH_EVIDENCE_H

#include "search/slice.h"

typedef struct {
  double z;                   /* the largest normal score among chi-square tests on 2, 4, ..., 128 pooled bins */
  double chi_square, degrees; /* of the test on 32 bins */
} mf_evidence;

mf_evidence mf_evidence_in(const mf_shares *slice);

/* The 1-Wasserstein distance between the sides. */
double mf_distance_in(const mf_shares *slice);

/* A score that the best of `count` slices of one law passes about one time in ten. In a plane whose
 * margins match, the slices are nearly copies of its two diagonals. */
double mf_chance_score(size_t count, size_t cols);

#endif
