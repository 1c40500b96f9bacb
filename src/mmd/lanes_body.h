/* The loops that lanes.h describes. Included once by each path_*.c. */
#include "base/vector_math.h"
#include "mmd/distances_body.h"
#include "mmd/lanes.h"

typedef uint32_t levels __attribute__((vector_size(MF_VECTOR_BYTES)));
typedef float narrowed_doubles __attribute__((vector_size(MF_VECTOR_BYTES / 2)));

enum { LEVEL_VECTORS = MF_TILE_ROWS / MF_FLOATS };

MF_KERNEL mf_distance_range range(const double *tile) {
  const mf_doubles infinite = mf_splat_d(INFINITY);
  mf_doubles nearest = infinite, farthest = {0};
  for (size_t i = 0; i < MF_TILE_PAIRS; i += MF_DOUBLES) {
    const mf_doubles distance = mf_load_d(tile + i);
    nearest = mf_min_d(nearest, distance);
    farthest = mf_max_d(farthest, (mf_doubles)((mf_longs)distance & (mf_longs)(distance < infinite)));
  }
  mf_distance_range found = {INFINITY, 0};
  for (int i = 0; i < MF_DOUBLES; i++) {
    if (nearest[i] < found.nearest) found.nearest = nearest[i];
    if (farthest[i] > found.farthest) found.farthest = farthest[i];
  }
  return found;
}

MF_KERNEL void row_sums(const double *tile, size_t cols, const double *weights, double rate, double *sums) {
  const double binary_rate = -rate * 1.4426950408889634;
  for (size_t i = 0; i < MF_TILE_ROWS; i += (size_t)MF_EXP2_VECTORS * MF_DOUBLES) {
    mf_doubles totals[MF_EXP2_VECTORS] = {{0}}, values[MF_EXP2_VECTORS];
    for (size_t j = 0; j < cols; j++) {
      const double *column = tile + j * MF_TILE_ROWS + i;
      MF_UNROLL for (size_t v = 0; v < MF_EXP2_VECTORS; v++) values[v] =
          binary_rate * mf_load_d(column + v * MF_DOUBLES);
      mf_exp2_d(values);
      MF_UNROLL for (size_t v = 0; v < MF_EXP2_VECTORS; v++) totals[v] += weights[j] * values[v];
    }
    MF_UNROLL for (size_t v = 0; v < MF_EXP2_VECTORS; v++) mf_store_d(sums + i + v * MF_DOUBLES, totals[v]);
  }
}

MF_INLINE levels load_levels(const uint32_t *from) {
  levels v;
  memcpy(&v, from, sizeof v);
  return v;
}

MF_INLINE void store_levels(uint32_t *to, levels v) { memcpy(to, &v, sizeof v); }

MF_INLINE uint32_t total_level(levels v) {
  typedef uint32_t quartet __attribute__((vector_size(16)));
  quartet parts[MF_FLOATS / 4], sum = {0};
  memcpy(parts, &v, sizeof v);
  MF_UNROLL for (size_t i = 0; i < MF_FLOATS / 4; i++) sum += parts[i];
  sum += (quartet){sum[2], sum[3], sum[0], sum[1]};
  return sum[0] + sum[1];
}

/* 1 - exp(-t), by its series where the subtraction would cancel. */
MF_INLINE mf_floats fall(mf_floats t) {
  const mf_floats series = t * (1.0F + t * (-0.5F + t * (1.0F / 6 + t * (-1.0F / 24 + t * (1.0F / 120)))));
  return mf_select_f(t < 0.125F, series, 1.0F - mf_exp_f(-t));
}

/* Writes the rounded kernel of column j to the entry of its table that holds that column alone. */
MF_INLINE void round_kernel(const double *tile, mf_rounding rounding, mf_subset_tables *tables) {
  const mf_doubles vanishing = mf_splat_d(64);
  const float gain = (float)(MF_TOP_LEVEL / rounding.drop);
  float exponents[MF_TILE_PAIRS];
  for (size_t i = 0; i < MF_TILE_PAIRS; i += MF_DOUBLES) {
    const mf_doubles exponent = mf_min_d(rounding.rate * (mf_load_d(tile + i) - rounding.nearest), vanishing);
    const narrowed_doubles narrowed = __builtin_convertvector(exponent, narrowed_doubles);
    memcpy(exponents + i, &narrowed, sizeof narrowed);
  }
  for (size_t j = 0; j < MF_TILE_COLS; j++) {
    uint32_t *column = tables->sums[j / MF_TABLE_COLS][1U << j % MF_TABLE_COLS];
    for (size_t i = 0; i < MF_TILE_ROWS; i += MF_FLOATS) {
      const mf_floats level = (MF_TOP_LEVEL + 0.5F) - gain * fall(mf_load_f(exponents + j * MF_TILE_ROWS + i));
      store_levels(column + i, (levels) __builtin_convertvector(mf_max_f(level, mf_splat_f(0)), mf_ints));
    }
  }
}

MF_KERNEL void tabulate(const double *tile, mf_rounding rounding, mf_subset_tables *tables, int64_t *row_totals,
                        int64_t *col_totals) {
  round_kernel(tile, rounding, tables);
  uint32_t by_row[MF_TILE_ROWS] = {0};
  for (size_t t = 0; t < MF_TILE_TABLES; t++) {
    levels by_col[MF_TABLE_COLS] = {{0}};
    for (size_t i = 0; i < MF_TILE_ROWS; i += MF_FLOATS) {
      levels sums[MF_TABLE_SUBSETS];
      sums[0] = (levels){0};
      MF_UNROLL for (size_t j = 0; j < MF_TABLE_COLS; j++) {
        const size_t alone = (size_t)1 << j;
        const levels column = load_levels(tables->sums[t][alone] + i);
        by_col[j] += column;
        MF_UNROLL for (size_t s = 0; s < alone; s++) sums[alone + s] = sums[s] + column;
      }
      MF_UNROLL for (size_t s = 0; s < MF_TABLE_SUBSETS; s++) store_levels(tables->sums[t][s] + i, sums[s]);
      store_levels(by_row + i, load_levels(by_row + i) + sums[MF_TABLE_SUBSETS - 1]);
    }
    MF_UNROLL for (size_t j = 0; j < MF_TABLE_COLS; j++) col_totals[t * MF_TABLE_COLS + j] += total_level(by_col[j]);
  }
  for (size_t i = 0; i < MF_TILE_ROWS; i++) row_totals[i] += by_row[i];
}

/* The method of four Russians: one look-up adds four columns' share of every row. Tables of four columns, unlike wider
 * ones, stay in the first-level cache. */
MF_KERNEL void set_sums(const mf_subset_tables *tables, mf_tile_sets sets, int64_t *totals) {
  uint32_t row_bits[MF_TILE_ROWS];
  for (size_t i = 0; i < MF_TILE_ROWS; i++) row_bits[i] = 1U << i;
  for (size_t s = 0; s < sets.count; s++) {
    const uint32_t rows = (uint32_t)(sets.rows[s] >> sets.row_shift);
    uint64_t cols = sets.cols[s] >> sets.first_table * MF_TABLE_COLS;
    if (rows == 0 || cols == 0) continue;
    /* Unrolled any further, the look-ups are regrouped by row and their addresses spill from the registers. */
    mf_ints by_row[LEVEL_VECTORS] = {{0}};
    _Pragma("GCC unroll 4") for (size_t t = sets.first_table; t < sets.end_table; t++, cols >>= MF_TABLE_COLS) {
      const uint32_t *entry = tables->sums[t][0] + cols % MF_TABLE_SUBSETS * MF_TILE_ROWS;
      MF_UNROLL for (size_t v = 0; v < LEVEL_VECTORS; v++) by_row[v] += (mf_ints)load_levels(entry + v * MF_FLOATS);
    }
    levels inside = {0};
    MF_UNROLL for (size_t v = 0; v < LEVEL_VECTORS; v++) {
      inside += (levels)(by_row[v] & ((load_levels(row_bits + v * MF_FLOATS) & ~rows) == 0));
    }
    totals[s] += total_level(inside);
  }
}

typedef struct {
  mf_floats sums[MF_TILE_TABLES][MF_TABLE_SUBSETS][LEVEL_VECTORS];
} signed_tables;

/* For each run of columns and each subset of it, every row's sum over the run with that subset negated. */
MF_INLINE void tabulate_signs(const float *terms, signed_tables *tables) {
  for (size_t t = 0; t < MF_TILE_TABLES; t++) {
    for (size_t v = 0; v < LEVEL_VECTORS; v++) {
      tables->sums[t][0][v] = (mf_floats){0};
      MF_UNROLL for (size_t j = 0; j < MF_TABLE_COLS; j++) {
        const size_t alone = (size_t)1 << j;
        const mf_floats column = mf_load_f(terms + (t * MF_TABLE_COLS + j) * MF_TILE_ROWS + v * MF_FLOATS);
        MF_UNROLL for (size_t s = 0; s < alone; s++) {
          tables->sums[t][alone + s][v] = tables->sums[t][s][v] - column;
          tables->sums[t][s][v] += column;
        }
      }
    }
  }
}

MF_INLINE float total_float(mf_floats v) {
  typedef float quartet __attribute__((vector_size(16)));
  quartet parts[MF_FLOATS / 4], sum = {0};
  memcpy(parts, &v, sizeof v);
  MF_UNROLL for (size_t i = 0; i < MF_FLOATS / 4; i++) sum += parts[i];
  return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

MF_KERNEL void signed_sums(const float *terms, mf_tile_sets sets, int64_t *totals) {
  signed_tables tables;
  tabulate_signs(terms, &tables);
  uint32_t row_bits[MF_TILE_ROWS];
  for (size_t i = 0; i < MF_TILE_ROWS; i++) row_bits[i] = 1U << i;
  for (size_t s = 0; s < sets.count; s++) {
    const uint32_t rows = (uint32_t)(sets.rows[s] >> sets.row_shift);
    uint64_t cols = sets.cols[s];
    mf_floats by_row[LEVEL_VECTORS] = {{0}}, sum = {0};
    _Pragma("GCC unroll 4") for (size_t t = 0; t < MF_TILE_TABLES; t++, cols >>= MF_TABLE_COLS) {
      MF_UNROLL for (size_t v = 0; v < LEVEL_VECTORS; v++) by_row[v] += tables.sums[t][cols % MF_TABLE_SUBSETS][v];
    }
    MF_UNROLL for (size_t v = 0; v < LEVEL_VECTORS; v++) {
      sum += mf_select_f((load_levels(row_bits + v * MF_FLOATS) & rows) == 0, by_row[v], -by_row[v]);
    }
    totals[s] += (int64_t)total_float(sum);
  }
}

const mf_mmd_lanes MF_ON_PATH(mf_mmd_lanes) = {prepare_expansion, distances, range,      row_sums,
                                               tabulate,          set_sums,  signed_sums};
