/* Multiple shooting: particles from one snapshot are run to the time of the next, and summarised in its white space. */
#ifndef MF_DYNAMICS_SHOOT_H
#define MF_DYNAMICS_SHOOT_H

#include "base/matrix.h"
#include "dynamics/field.h"
#include "dynamics/lmoments.h"

/* The summaries are the design's L-moments and then, with growth, the log of the mean weight. */
static inline size_t mf_summary_count(const mf_field_model *f, const mf_lmoment_design *design) {
  return design->count + f->outputs - f->moving;
}

typedef struct {
  mf_sample start;     /* whole tiles of particles, the same number in every interval */
  const double *noise; /* particles x (moving * steps) */
  size_t steps;
  double duration;
  const double *centre, *whitening; /* white = (state - centre) * whitening, which is upper triangular */
  const double *weighting;          /* summaries x summaries: it turns them into residuals */
  double *ends, *weights;           /* results: the particles in white space, and their shares of the weight */
  double *summaries;                /* a result */
  double *jacobian;                 /* NULL, or a result: (terms + 2 * moving) x summaries, times `weighting` */
} mf_interval;

void mf_shoot(const mf_interval *intervals, size_t count, const mf_field_model *f, const mf_lmoment_design *design,
              mf_terms terms, int threads);

#endif
