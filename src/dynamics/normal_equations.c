#include "dynamics/normal_equations.h"

#include "base/matrix.h"
#include "base/progress.h"
#include "base/workspace.h"
#include "cloud/tile.h"

#include <math.h>
#include <string.h>

/* Columns of `a` from `first` become the rows of a tile, and zeros fill the rest. */
static void load_columns(double *tile, const double *a, size_t n, size_t cols, size_t first) {
  memset(tile, 0, n * MF_TILE * sizeof *tile);
  for (size_t j = first; j < mf_min_size(first + MF_TILE, cols); j++) {
    for (size_t i = 0; i < n; i++) tile[i * MF_TILE + j - first] = a[j * n + i];
  }
}

void mf_gram(double *gram, const double *a, size_t n, size_t cols) {
  double *tile = MF_NEW(double, n *MF_TILE);
  memset(gram, 0, n * n * sizeof *gram);
  for (size_t first = 0; first < cols; first += MF_TILE) {
    load_columns(tile, a, n, cols, first);
    mf_tiles()->cross(gram, tile, n, tile, n, true);
    mf_poll_interrupt();
  }
  for (size_t j = 0; j < n; j++) {
    for (size_t i = 0; i < j; i++) gram[j * n + i] = gram[i * n + j];
  }
}

/* One step of forward substitution for a whole tile: its column `i` loses the earlier ones from `from`, in proportion to
 * `factors`. */
static double *eliminate(double *tile, size_t from, size_t i, const double *factors) {
  const double none = 0;
  double sums[MF_TILE], *column = tile + i * MF_TILE;
  mf_tiles()->combine(sums, tile + from * MF_TILE, i - from, factors + from, &none, 1);
  for (size_t k = 0; k < MF_TILE; k++) column[k] -= sums[k];
  return column;
}

static void divide(double *column, double divisor) {
  for (size_t k = 0; k < MF_TILE; k++) column[k] /= divisor;
}

bool mf_upper_root(double *root, const double *a, size_t n) {
  double *tile = MF_NEW(double, n *MF_TILE);
  memset(root, 0, n * n * sizeof *root);
  for (size_t first = 0; first < n; first += MF_TILE) {
    load_columns(tile, a, n, n, first);
    for (size_t i = 0; i < mf_min_size(first + MF_TILE, n); i++) {
      double *factors = root + i * n;
      for (size_t k = 0; i >= first && k < i; k++) factors[k] = tile[k * MF_TILE + i - first];
      double *column = eliminate(tile, 0, i, factors);
      if (i >= first) factors[i] = sqrt(column[i - first]);
      if (!(factors[i] > 0)) return false;
      divide(column, factors[i]);
    }
  }
  return true;
}

void mf_inverse_forms(double *forms, const double *root, size_t n, const double *sides, size_t cols) {
  double *tile = MF_NEW(double, n *MF_TILE);
  for (size_t first = 0; first < cols; first += MF_TILE) {
    const size_t count = mf_min_size(MF_TILE, cols - first), from = sides ? 0 : first;
    load_columns(tile, sides, n, sides ? cols : 0, first);
    for (size_t k = 0; !sides && k < count; k++) tile[(first + k) * MF_TILE + k] = 1;
    memset(forms + first, 0, count * sizeof *forms);
    for (size_t i = from; i < n; i++) {
      double *column = eliminate(tile, from, i, root + i * n);
      divide(column, root[i * n + i]);
      for (size_t k = 0; k < count; k++) forms[first + k] += column[k] * column[k];
    }
  }
}
