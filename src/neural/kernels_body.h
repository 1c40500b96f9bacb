/* Compiled once for each vector path.
 *
 * ReLU leaves about half of every activation and every backward signal zero. So a product is built from one operation:
 * sum the rows of a panel, 64 rows by up to 96, that a bit mask picks, each times a scalar. The panel stays in the
 * first cache. */
#include "neural/image_body.h"

enum {
  PANEL = 64,
  CHUNK_ROWS = 128,
  NARROW = 4, /* results no wider than this are quicker as dot products */
  LINE_VECTORS = MF_LANES / MF_FLOATS,
  SPAN_LINES = LINE_VECTORS > 2 ? 3 : 6, /* as many as the registers, and a panel in the first cache, allow */
  FULL_ROWS = 6,
  FULL_VECTORS = LINE_VECTORS > 1 ? 2 : 4 /* as many as the registers allow for that many rows */
};

MF_INLINE uint64_t nonzero_lanes(mf_floats v) {
#if MF_VECTOR_BYTES == 64 && defined(MF_X86)
  return _mm512_cmp_ps_mask(v, mf_splat_f(0), _CMP_NEQ_UQ);
#elif defined(MF_X86)
  return (unsigned)MF_X86(movemask_ps)((mf_floats)(v != 0));
#else
  uint64_t bits = 0;
  MF_UNROLL for (int i = 0; i < MF_FLOATS; i++) bits |= (uint64_t)(v[i] != 0) << i;
  return bits;
#endif
}

/* For each row, which of its first `count` (at most 64) entries are not zero. */
MF_INLINE void find_nonzeros(size_t rows, const float *tile, size_t stride, size_t count, uint64_t *masks) {
  for (size_t i = 0; i < rows; i++, tile += stride) {
    uint64_t mask = 0;
    if (count == PANEL) {
      MF_UNROLL for (size_t j = 0; j < PANEL; j += MF_FLOATS) mask |= nonzero_lanes(mf_load_f(tile + j)) << j;
    } else {
      for (size_t j = 0; j < count; j += MF_FLOATS) mask |= nonzero_lanes(mf_load_f(tile + j)) << j;
      mask &= ((uint64_t)1 << count) - 1;
    }
    masks[i] = mask;
  }
}

/* Transposes a 64 by 64 matrix of bits by swapping ever smaller off-diagonal blocks. */
MF_INLINE void transpose_bits(uint64_t *bits) {
  uint64_t low = 0xffffffff;
  for (size_t half = PANEL / 2; half > 0; half /= 2, low ^= low << half) {
    for (size_t i = 0; i < PANEL; i = (i + half + 1) & ~half) {
      const uint64_t change = ((bits[i] >> half) ^ bits[i + half]) & low;
      bits[i] ^= change << half;
      bits[i + half] ^= change;
    }
  }
}

/* Row i of `out` is the sum, over the bits k < depth of masks[i], of scalars[i * row_step + k * bit_step] times row k of
 * `panel`. `panel`, `gate` and `out` share one stride. */
typedef struct {
  size_t rows, depth, row_step, bit_step, stride;
  const uint64_t *masks;
  const float *scalars, *panel, *bias, *gate;
  float *out;
  int flags;
} panel_sum;

/* The two ends of a row's sum, for `vectors` vectors from column `first`. */
MF_INLINE void start_sums(const panel_sum *p, size_t first, size_t vectors, mf_floats *sums) {
  MF_UNROLL for (size_t v = 0; v < vectors; v++) {
    sums[v] = p->bias ? mf_load_f(p->bias + first + v * MF_FLOATS) : mf_splat_f(0);
  }
}

MF_INLINE void finish_sums(const panel_sum *p, size_t row, size_t first, size_t vectors, mf_floats *sums) {
  float *out = p->out + row * p->stride + first;
  if (p->gate) {
    const float *gate = p->gate + row * p->stride + first;
    MF_UNROLL for (size_t v = 0; v < vectors; v++) {
      sums[v] = (mf_floats)((mf_ints)sums[v] & (mf_load_f(gate + v * MF_FLOATS) > 0));
    }
  }
  if (p->flags & MF_ADD) {
    MF_UNROLL for (size_t v = 0; v < vectors; v++) sums[v] += mf_load_f(out + v * MF_FLOATS);
  }
  if (p->flags & MF_RELU) {
    MF_UNROLL for (size_t v = 0; v < vectors; v++) sums[v] = mf_max_f(mf_splat_f(0), sums[v]);
  }
  MF_UNROLL for (size_t v = 0; v < vectors; v++) mf_store_f(out + v * MF_FLOATS, sums[v]);
}

MF_INLINE void sum_span(const panel_sum *p, size_t top, size_t first, size_t vectors) {
  const size_t stride = p->stride, bit_step = p->bit_step;
  const float *panel = p->panel + first;
  for (size_t i = top; i < p->rows; i++) {
    const float *scalars = p->scalars + i * p->row_step;
    mf_floats sums[SPAN_LINES * LINE_VECTORS];
    start_sums(p, first, vectors, sums);
    for (uint64_t mask = p->masks[i]; mask != 0; mask &= mask - 1) {
      const size_t k = (unsigned)__builtin_ctzll(mask);
      const mf_floats scalar = mf_splat_f(scalars[k * bit_step]);
      const float *row = panel + k * stride;
      MF_UNROLL for (size_t v = 0; v < vectors; v++) sums[v] += scalar * mf_load_f(row + v * MF_FLOATS);
    }
    finish_sums(p, i, first, vectors, sums);
  }
}

/* Each width of span has a loop of its own, so that its sums stay in registers. */
MF_KERNEL __attribute__((noinline)) void sum_lines(const panel_sum *restrict job, size_t top, size_t first,
                                                   size_t lines) {
  MF_UNROLL for (size_t count = 1; count <= SPAN_LINES; count++) {
    if (count == lines) sum_span(job, top, first, count * LINE_VECTORS);
  }
}

/* Rows with few zeros share each load from the panel instead. Adding zeros changes no sum, so the choice never shows in
 * a result. */
MF_INLINE void sum_full_rows(const panel_sum *p, size_t top, size_t first, size_t vectors) {
  mf_floats sums[FULL_ROWS][FULL_VECTORS];
  MF_UNROLL for (size_t i = 0; i < FULL_ROWS; i++) start_sums(p, first, vectors, sums[i]);
  const float *scalars = p->scalars + top * p->row_step, *row = p->panel + first;
  for (size_t k = 0; k < p->depth; k++, scalars += p->bit_step, row += p->stride) {
    MF_UNROLL for (size_t i = 0; i < FULL_ROWS; i++) {
      const mf_floats scalar = mf_splat_f(scalars[i * p->row_step]);
      MF_UNROLL for (size_t v = 0; v < vectors; v++) sums[i][v] += scalar * mf_load_f(row + v * MF_FLOATS);
    }
  }
  MF_UNROLL for (size_t i = 0; i < FULL_ROWS; i++) finish_sums(p, top + i, first, vectors, sums[i]);
}

/* Returns how many rows it took. */
MF_KERNEL __attribute__((noinline)) size_t sum_full_span(const panel_sum *job, size_t first, size_t end) {
  const panel_sum p = *job;
  size_t top = 0;
  for (; top + FULL_ROWS <= p.rows; top += FULL_ROWS) {
    for (size_t column = first; column < end; column += FULL_VECTORS * (size_t)MF_FLOATS) {
      const size_t vectors = mf_min_size(FULL_VECTORS, (end - column) / MF_FLOATS);
      MF_UNROLL for (size_t count = 1; count <= FULL_VECTORS; count++) {
        if (count == vectors) sum_full_rows(&p, top, column, count);
      }
    }
  }
  return top;
}

MF_KERNEL void sum_panels(const panel_sum *job, size_t width) {
  size_t entries = 0;
  for (size_t i = 0; i < job->rows; i++) entries += (size_t)__builtin_popcountll(job->masks[i]);
  const size_t all_lines = mf_blocks(width, MF_LANES), spans = mf_blocks(all_lines, SPAN_LINES);
  for (size_t span = 0; span < spans; span++) {
    const size_t first = span * all_lines / spans, lines = (span + 1) * all_lines / spans - first;
    /* A masked sum waits on its last step, so one of a few vectors takes as long as one of six. */
    const bool full = 10 * entries > mf_min_size(7, lines * LINE_VECTORS + 1) * job->rows * job->depth;
    const size_t top = full ? sum_full_span(job, first * MF_LANES, (first + lines) * MF_LANES) : 0;
    sum_lines(job, top, first * MF_LANES, lines);
  }
}

MF_KERNEL void multiply_narrow(const mf_multiplication *p) {
  const size_t stride = mf_stride(p->depth), end = mf_round_up(p->depth, MF_LANES);
  for (size_t j = 0; j < p->width; j++) {
    const float *column = p->right_transposed + j * stride;
    for (size_t i = 0; i < p->rows; i++) {
      const float *row = p->left + i * stride;
      mf_floats sum = mf_splat_f(0);
      for (size_t k = 0; k < end; k += MF_FLOATS) sum += mf_load_f(row + k) * mf_load_f(column + k);
      const size_t at = i * MF_LANES + j;
      float value = mf_total_f(sum) + (p->bias ? p->bias[j] : 0);
      if (p->gate && !(p->gate[at] > 0)) value = 0;
      if (p->flags & MF_ADD) value += p->out[at];
      p->out[at] = (p->flags & MF_RELU) && value < 0 ? 0 : value;
    }
  }
}

MF_KERNEL void multiply(const mf_multiplication *p) {
  if (p->width <= NARROW) {
    multiply_narrow(p);
    return;
  }
  const size_t left_stride = mf_stride(p->depth), stride = mf_stride(p->width);
  uint64_t masks[CHUNK_ROWS];
  for (size_t row = 0; row < p->rows; row += CHUNK_ROWS) {
    for (size_t k = 0; k < p->depth; k += PANEL) {
      const int flags = k > 0 ? p->flags | MF_ADD : p->flags;
      const panel_sum job = {.rows = mf_min_size(CHUNK_ROWS, p->rows - row),
                             .depth = mf_min_size(PANEL, p->depth - k),
                             .row_step = left_stride,
                             .bit_step = 1,
                             .stride = stride,
                             .masks = masks,
                             .scalars = p->left + row * left_stride + k,
                             .panel = p->right + k * stride,
                             .bias = k == 0 ? p->bias : NULL,
                             .gate = p->gate ? p->gate + row * stride : NULL,
                             .out = p->out + row * stride,
                             .flags = k + PANEL < p->depth ? flags & ~MF_RELU : flags};
      find_nonzeros(job.rows, job.scalars, left_stride, job.depth, masks);
      sum_panels(&job, p->width);
    }
  }
}

MF_KERNEL void add_cross_product(size_t rows, const float *left, size_t left_width, const float *right,
                                 size_t right_width, float *out) {
  const size_t left_stride = mf_stride(left_width), stride = mf_stride(right_width);
  for (size_t k = 0; k < left_width; k += PANEL) {
    for (size_t row = 0; row < rows; row += PANEL) {
      uint64_t masks[PANEL] = {0};
      panel_sum job = {.rows = mf_min_size(PANEL, left_width - k),
                       .depth = mf_min_size(PANEL, rows - row),
                       .row_step = 1,
                       .bit_step = left_stride,
                       .stride = stride,
                       .masks = masks,
                       .scalars = left + row * left_stride + k,
                       .panel = right + row * stride,
                       .flags = MF_ADD};
      job.out = out + k * stride;
      find_nonzeros(job.depth, job.scalars, left_stride, job.rows, masks);
      transpose_bits(masks);
      sum_panels(&job, right_width);
    }
  }
}

MF_KERNEL void add_rows(size_t rows, const float *tile, size_t width, const float *shares, float *total) {
  const size_t stride = mf_stride(width);
  for (size_t i = 0; i < rows; i++, tile += stride) {
    const float share = shares ? shares[i] : 1;
    for (size_t j = 0; j < width; j += MF_FLOATS) {
      mf_store_f(total + j, mf_load_f(total + j) + share * mf_load_f(tile + j));
    }
  }
}

MF_KERNEL void blend(size_t size, float keep, float *to, float share, const float *from) {
  for (size_t j = 0; j < size; j += MF_FLOATS) {
    mf_store_f(to + j, keep * mf_load_f(to + j) + share * mf_load_f(from + j));
  }
}

MF_INLINE mf_floats zero_below(mf_floats v, float least) { return (mf_floats)((mf_ints)v & ~(mf_abs_f(v) < least)); }

MF_KERNEL void drop_below(size_t size, float least, float *values) {
  for (size_t j = 0; j < size; j += MF_FLOATS) mf_store_f(values + j, zero_below(mf_load_f(values + j), least));
}

/* Subnormal numbers are up to a hundred times slower, and a dead unit's averages would decay through them. The square
 * of anything that passes is still normal. */
MF_INLINE mf_floats flush_tiny(mf_floats v) { return zero_below(v, 1e-15F); }

MF_KERNEL double sum_of_squares(size_t size, const float *values) {
  double total = 0;
  for (size_t first = 0; first < size; first += 1024) {
    mf_floats sum = mf_splat_f(0);
    for (size_t j = first; j < mf_min_size(size, first + 1024); j += MF_FLOATS) {
      const mf_floats v = flush_tiny(mf_load_f(values + j));
      sum += v * v;
    }
    total += (double)mf_total_f(sum);
  }
  return total;
}

MF_KERNEL void descend(const mf_descent *descent, size_t first, size_t end) {
  const mf_descent d = *descent;
  for (size_t j = first; j < end; j += MF_FLOATS) {
    mf_floats direction = flush_tiny(mf_load_f(d.gradient + j));
    mf_floats square = d.square_decay * mf_load_f(d.square + j) + (1 - d.square_decay) * (direction * direction);
    square = mf_max_f(mf_splat_f(1e-30F), square);
    mf_store_f(d.square + j, square);
    if (d.mean) {
      direction = flush_tiny(d.mean_decay * mf_load_f(d.mean + j) + (1 - d.mean_decay) * direction);
      mf_store_f(d.mean + j, direction);
    }
    const mf_floats change = d.rate * direction / (mf_sqrt_f(square) + d.floor);
    mf_store_f(d.values + j, flush_tiny(mf_load_f(d.values + j) - change));
  }
}

const mf_neural_kernels MF_ON_PATH(mf_neural) = {multiply,   add_cross_product, add_rows, blend,
                                                 drop_below, sum_of_squares,    descend,  gather,
                                                 scatter,    keep_positive,     bound,    bound_backward};
