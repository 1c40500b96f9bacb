/* The matrix products of tile.h, for the precision that REAL, VECTOR, LANES and TYPED() name. */

MF_INLINE void TYPED(combine_block)(REAL *out, const REAL *tile, size_t cols, const REAL *coefficients,
                                    const REAL *offsets, const size_t outputs) {
  const size_t vectors = RUN / outputs < MF_TILE / LANES ? RUN / outputs : MF_TILE / LANES, count = outputs * vectors;
  for (size_t row = 0; row < MF_TILE; row += vectors * LANES) {
    VECTOR sums[RUN] = {{0}};
    MF_UNROLL for (size_t i = 0; i < count; i++) sums[i] = TYPED(mf_splat)(offsets[i / vectors]);
    for (size_t j = 0; j < cols; j++) {
      MF_UNROLL for (size_t i = 0; i < count; i++) {
        sums[i] +=
            coefficients[i / vectors * cols + j] * TYPED(mf_load)(tile + j * MF_TILE + row + i % vectors * LANES);
      }
    }
    MF_UNROLL for (size_t i = 0; i < count; i++) {
      TYPED(mf_store)(out + i / vectors * MF_TILE + row + i % vectors * LANES, sums[i]);
    }
  }
}

MF_KERNEL void TYPED(combine)(REAL *out, const REAL *tile, size_t cols, const REAL *coefficients, const REAL *offsets,
                              size_t count) {
  size_t k = 0;
  for (; k + 4 <= count; k += 4)
    TYPED(combine_block)(out + k * MF_TILE, tile, cols, coefficients + k * cols, offsets + k, 4);
  for (; k < count; k++) TYPED(combine_block)(out + k * MF_TILE, tile, cols, coefficients + k * cols, offsets + k, 1);
}

MF_KERNEL void TYPED(cross)(REAL *sums, const REAL *a, size_t a_cols, const REAL *b, size_t b_cols, bool lower) {
  enum { ACROSS = 3, DOWN = 4, BLOCK = ACROSS * DOWN, SUMMED = SUMMED_BYTES / sizeof(REAL) };
  typedef TYPED(summed) lanes;
  for (size_t k = 0; k < b_cols; k += DOWN) {
    for (size_t j = lower ? k : 0; j < a_cols; j += ACROSS) {
      /* A block that overhangs repeats the last column, and its surplus sums are dropped. */
      const REAL *left[ACROSS], *right[DOWN];
      MF_UNROLL for (size_t i = 0; i < ACROSS; i++) left[i] = a + (j + i < a_cols ? j + i : j) * MF_TILE;
      MF_UNROLL for (size_t i = 0; i < DOWN; i++) right[i] = b + (k + i < b_cols ? k + i : k) * MF_TILE;
      lanes block[BLOCK] = {{0}};
      for (size_t row = 0; row < MF_TILE; row += SUMMED) {
        MF_UNROLL for (size_t i = 0; i < BLOCK; i++) {
          block[i] += *(const lanes *)(left[i / DOWN] + row) * *(const lanes *)(right[i % DOWN] + row);
        }
      }
      MF_UNROLL for (size_t across = 0; across < ACROSS; across++) {
        REAL totals[DOWN];
        const lanes *first = block + across * DOWN;
        TYPED(total_four)(totals, first[0], first[1], first[2], first[3]);
        for (size_t down = 0; j + across < a_cols && down < DOWN && k + down < b_cols; down++)
          sums[(k + down) * a_cols + j + across] += totals[down];
      }
    }
  }
}

#undef REAL
#undef VECTOR
#undef LANES
#undef TYPED
