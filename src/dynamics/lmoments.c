#include "dynamics/lmoments.h"

#include "base/sort.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* A float leaves the last 29 bits of a double empty, and a key keeps its row there. */
static const uint64_t row_bits = ((uint64_t)1 << 29) - 1;

static double key_of(double value, size_t row) {
  double key = (float)value;
  uint64_t bits;
  memcpy(&bits, &key, sizeof bits);
  bits |= row;
  memcpy(&key, &bits, sizeof key);
  return key;
}

static size_t row_of(double key) {
  uint64_t bits;
  memcpy(&bits, &key, sizeof bits);
  return bits & row_bits;
}

static bool sort_projections(double *keys, mf_sample x, const double *loadings) {
  memset(keys, 0, x.rows * sizeof *keys);
  for (size_t j = 0; j < x.cols; j++) {
    for (size_t i = 0; loadings[j] != 0 && i < x.rows; i++) keys[i] += loadings[j] * x.values[j * x.rows + i];
  }
  for (size_t i = 0; i < x.rows; i++) {
    if (!(fabs(keys[i]) < FLT_MAX)) return false;
    keys[i] = key_of(keys[i], i);
  }
  mf_sort_short(keys, x.rows);
  return true;
}

/* The integral from 0 of each shifted Legendre polynomial, as the coefficients of p, p^2, p^3 and p^4. */
static const double integrals[MF_MOST_LMOMENTS][4] = {{1, 0, 0, 0}, {-1, 1, 0, 0}, {1, -3, 2, 0}, {-1, 6, -10, 5}};

/* The integral of the quantile function against one such polynomial. */
static double one_lmoment(const double *keys, mf_sample x, const double c[4], float *slopes, float *influence) {
  double total = 0, share = 0, before = 0, effect = 0, mean_effect = 0;
  for (size_t i = 0; i < x.rows; i++) {
    const size_t row = row_of(keys[i]);
    share += x.weights[row];
    const double after = share * (c[0] + share * (c[1] + share * (c[2] + share * c[3])));
    total += keys[i] * (after - before);
    if (slopes) {
      slopes[row] = (float)(after - before), influence[row] = (float)effect;
      mean_effect += x.weights[row] * effect;
      const double gap = i + 1 < x.rows ? keys[i + 1] - keys[i] : 0;
      effect += gap * (c[0] + share * (2 * c[1] + share * (3 * c[2] + share * 4 * c[3])));
    }
    before = after;
  }
  for (size_t i = 0; slopes && i < x.rows; i++) influence[i] = (float)(x.weights[i] * (influence[i] - mean_effect));
  return total;
}

void mf_find_lmoments(mf_lmoments out, mf_sample x, const mf_lmoment_design *design, double *scratch) {
  for (size_t k = 0, r = 0; k < design->directions; k++) {
    const bool finite = sort_projections(scratch, x, design->loadings + k * design->cols);
    for (int order = design->lowest[k]; order <= design->highest[k]; order++, r++) {
      float *slopes = out.slopes ? out.slopes + r * x.rows : NULL;
      float *influence = out.slopes ? out.influence + r * x.rows : NULL;
      out.values[r] = finite ? one_lmoment(scratch, x, integrals[order - 1], slopes, influence) : NAN;
    }
  }
}
