#include "search/evidence.h"

#include <math.h>

enum { CELLS = 128, REPORTED_CELLS = 32 };

/* Wilson and Hilferty's (1931) normal approximation. */
static double normal_score(double chi_square, double degrees) {
  const double variance = 2 / (9 * degrees);
  return (cbrt(chi_square / degrees) - 1 + variance) / sqrt(variance);
}

mf_evidence mf_evidence_in(const mf_shares *slice) {
  const double *source = slice->below[MF_SOURCE], *target = slice->below[MF_TARGET], noise = mf_noise_of(slice);
  const double source_part = slice->size[MF_SOURCE] / (slice->size[MF_SOURCE] + slice->size[MF_TARGET]);
  double pooled[CELLS + 1], gap[CELLS + 1];
  for (size_t cell = 0, k = 0; cell <= CELLS; cell++) {
    const double wanted = mf_arcsine_share(cell, CELLS);
    while (k + 1 < slice->edges && target[k] + source_part * (source[k] - target[k]) < wanted) k++;
    gap[cell] = source[k] - target[k];
    pooled[cell] = target[k] + source_part * gap[cell];
  }
  /* Bins are joined until chance alone would put a few rows of the smaller sample in each. */
  const double least_mass = fmin(4 * noise, 0.25);
  mf_evidence evidence = {-INFINITY, 0, 0};
  for (size_t width = CELLS / 2; width >= 1; width /= 2) {
    double sum = 0, degrees = -1;
    for (size_t from = 0, to = width; to <= CELLS; to += width) {
      const double mass = pooled[to] - pooled[from], excess = gap[to] - gap[from];
      if (to < CELLS && (mass < least_mass || 1 - pooled[to] < least_mass)) continue;
      sum += excess * excess / mass, degrees++, from = to;
    }
    if (degrees < 1) continue;
    evidence.z = fmax(evidence.z, normal_score(sum / noise, degrees));
    if (width >= CELLS / REPORTED_CELLS) evidence.chi_square = sum / noise, evidence.degrees = degrees;
  }
  return evidence;
}

double mf_distance_in(const mf_shares *slice) {
  const double *source = slice->below[MF_SOURCE], *target = slice->below[MF_TARGET];
  double total = 0;
  for (size_t k = 1; k < slice->edges; k++) {
    total += fabs(source[k - 1] - target[k - 1] + source[k] - target[k]) * (slice->at[k] - slice->at[k - 1]);
  }
  return total / 2;
}

double mf_chance_score(size_t count, size_t cols) {
  const size_t distinct = cols > 2 ? mf_max_size(count, MF_SLICE_BATCH) : 2;
  return 1 + sqrt(2 * log((double)distinct));
}
