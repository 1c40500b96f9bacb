#include "base/random.h"

#include "base/workspace.h"

#include <R_ext/Random.h>

double mf_uniform(void) { return unif_rand(); }

double mf_normal(void) { return norm_rand(); }

/* Each of R's generators gives at least 30 random bits (?RNGkind), so scaling one draw favours no index by more than
 * count / 2^30. R_unif_index() is exact and several times slower; it takes over where that could reach 0.1%. */
size_t mf_random_index(size_t count) {
  const size_t largest_scaled = (size_t)1 << 20;
  return (size_t)(count <= largest_scaled ? unif_rand() * (double)count : R_unif_index((double)count));
}

int *mf_row_numbers(size_t count) {
  int *numbers = MF_NEW(int, count);
  for (size_t i = 0; i < count; i++) numbers[i] = (int)i;
  return numbers;
}

void mf_shuffle(int *items, size_t count, size_t chosen) {
  for (size_t i = 0; i < chosen && i + 1 < count; i++) {
    const size_t other = i + mf_random_index(count - i);
    const int item = items[other];
    items[other] = items[i];
    items[i] = item;
  }
}
