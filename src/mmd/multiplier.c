#include "mmd/multiplier.h"

#include "base/random.h"
#include "base/threads.h"
#include "base/workspace.h"

/* Enough to make the kernel's cost small beside the look-ups, at 512 bytes a row. */
enum { REPLICATES_PER_PASS = 4096 };

/* The whole number that stands for 1. A replicate is under 16 in size, so its sum fits 64 bits. */
static const double unit_total = 0x1p58;

/* Every generator of R's gives 16 good bits a draw, which is what sample() takes too. */
static uint64_t random_bits(void) {
  uint64_t bits = 0;
  for (int part = 0; part < 4; part++) bits = bits << 16 | (uint64_t)(mf_uniform() * 65536);
  return bits;
}

/* Row i has sign -1 in replicate r when bit i % 64 of signs[i / 64 * count + r] is 1. The sign flips at random at the
 * first row of each unit, which leaves the units' signs independent. */
static const uint64_t *draw_signs(const int *units, size_t rows, size_t count) {
  const size_t words = mf_blocks(rows, 64);
  uint64_t *signs = MF_NEW(uint64_t, words * count);
  for (size_t word = 0; word < words; word++) {
    uint64_t firsts = 0;
    for (size_t i = 64 * word; i < mf_min_size(64 * word + 64, rows); i++) {
      if (!units || i == 0 || units[i] != units[i - 1]) firsts |= (uint64_t)1 << i % 64;
    }
    for (size_t r = 0; r < count; r++) {
      uint64_t bits = (random_bits() & firsts) ^ (word > 0 ? signs[(word - 1) * count + r] >> 63 : 0);
      for (unsigned shift = 1; shift < 64; shift *= 2) bits ^= bits << shift;
      signs[word * count + r] = bits;
    }
    mf_poll_interrupt();
  }
  return signs;
}

typedef struct {
  const mf_centred_kernel *kernel;
  const mf_pairs *pairs;
  const uint64_t *signs;
  size_t count;
  int64_t *totals; /* `count` a thread */
} pass;

static void fill_terms(const pass *job, mf_tile tile, float *terms) {
  const mf_centred_kernel *kernel = job->kernel;
  const size_t rows = kernel->x.rows;
  const double one = 1, *weights = kernel->x.weights;
  _Alignas(64) double distances[MF_TILE_PAIRS], values[MF_TILE_ROWS];
  mf_tile_distances(job->pairs, tile, kernel->family, distances);
  for (size_t j = tile.col; j < mf_min_size(tile.col + MF_TILE_COLS, rows); j++, terms += MF_TILE_ROWS) {
    job->pairs->lanes->row_sums(distances + (j - tile.col) * MF_TILE_ROWS, 1, &one, kernel->rate, values);
    const size_t own = (size_t)kernel->cells[j];
    const double *contrasts = kernel->contrasts + own * kernel->cell_count, *centres = kernel->centres + own * rows;
    for (size_t i = tile.row; i < mf_min_size(tile.row + MF_TILE_ROWS, job->pairs->partners[j]); i++) {
      const size_t other = (size_t)kernel->cells[i];
      const double centred = values[i - tile.row] - centres[i] - kernel->centres[other * rows + j];
      terms[i - tile.row] = (float)(unit_total * weights[j] * weights[i] * contrasts[other] * centred);
    }
  }
}

static void add_tile(void *context, mf_tile tile, size_t slot, int thread) {
  (void)slot;
  const pass *job = context;
  _Alignas(64) float terms[MF_TILE_PAIRS] = {0};
  fill_terms(job, tile, terms);
  const mf_tile_sets negative = {.rows = job->signs + tile.row / 64 * job->count,
                                 .cols = job->signs + tile.col / 64 * job->count,
                                 .row_shift = tile.row % 64,
                                 .count = job->count};
  job->pairs->lanes->signed_sums(terms, negative, job->totals + (size_t)thread * job->count);
}

void mf_multiplier_replicates(const mf_centred_kernel *kernel, mf_run run, size_t count, double *replicates) {
  const mf_pairs pairs = mf_pairs_within(*mf_pack(&kernel->x, 1, kernel->family == MF_GAUSSIAN), kernel->units);
  for (size_t done = 0; done < count; done += REPLICATES_PER_PASS) {
    const void *mark = mf_mark();
    pass job = {.kernel = kernel, .pairs = &pairs, .count = mf_min_size(REPLICATES_PER_PASS, count - done)};
    job.signs = draw_signs(kernel->units, pairs.rows, job.count);
    job.totals = MF_ZEROS(int64_t, job.count * (size_t)run.threads);
    const double operations = MF_TILE_PAIRS * (4 * (double)pairs.dimension + 30 + (double)job.count / 8);
    mf_visit_tiles(&pairs, (mf_visitor){add_tile, NULL, &job, operations},
                   mf_part_of(run, (double)done / (double)count, (double)(done + job.count) / (double)count));
    for (size_t r = 0; r < job.count; r++) {
      for (size_t t = 1; t < (size_t)run.threads; t++) job.totals[r] += job.totals[t * job.count + r];
      replicates[done + r] = (double)job.totals[r] / unit_total;
    }
    mf_release(mark);
  }
}
