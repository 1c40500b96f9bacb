/* The kernels of curve.h, compiled once for each vector path. */
#include "base/rational.h"
#include "base/vector.h"
#include "transform/curve.h"

/* Eight independent chains hide each other's latency. */
enum { RUN = 8, RUN_ROWS = RUN * MF_DOUBLES };

#if MF_VECTOR_BYTES == 64
enum { PAIR = 2 * MF_DOUBLES, HELD_KNOTS = 3 * PAIR };

/* Bisection within registers, for fewer knots than `pairs` pairs of them hold. */
MF_INLINE void locate_in_registers(int64_t *found, const double *values, const double *knots, size_t count,
                                   const size_t pairs) {
  __m512d table[HELD_KNOTS / MF_DOUBLES];
  const uint64_t present = ((uint64_t)1 << count) - 1;
  MF_UNROLL for (size_t k = 0; k < 2 * pairs; k++) table[k] = _mm512_mask_loadu_pd(
      mf_splat_d(NAN), (__mmask8)(present >> k * MF_DOUBLES), knots + (k * MF_DOUBLES < count ? k * MF_DOUBLES : 0));
  for (size_t row = 0; row < MF_CURVE_BATCH; row += MF_DOUBLES) {
    const __m512d value = mf_load_d(values + row);
    __m512i below = _mm512_setzero_si512();
    __mmask8 reached[HELD_KNOTS / PAIR];
    MF_UNROLL for (size_t k = 1; k < pairs; k++) {
      reached[k] = _mm512_cmp_pd_mask(value, mf_splat_d(knots[k * PAIR - 1]), _CMP_GE_OQ);
      below = _mm512_mask_set1_epi64(below, reached[k], (long long)k * PAIR);
    }
    MF_UNROLL for (long long step = MF_DOUBLES; step > 0; step /= 2) {
      const __m512i probe = below + (step - 1);
      __m512d knot = _mm512_permutex2var_pd(table[0], probe, table[1]);
      MF_UNROLL for (size_t k = 1; k < pairs; k++) knot =
          _mm512_mask_mov_pd(knot, reached[k], _mm512_permutex2var_pd(table[2 * k], probe, table[2 * k + 1]));
      below = _mm512_mask_add_epi64(below, _mm512_cmp_pd_mask(value, knot, _CMP_GE_OQ), below, _mm512_set1_epi64(step));
    }
    memcpy(found + row, &below, sizeof below);
  }
}
#endif

/* For each value, the number of knots at or below it, which is the index of its segment. Among few knots, counting in
 * vectors beats bisection. */
MF_INLINE void locate(int64_t *found, const double *values, const double *knots, size_t count) {
#if MF_VECTOR_BYTES == 64
  if (count < HELD_KNOTS) {
    if (count < PAIR) locate_in_registers(found, values, knots, count, 1);
    if (count / PAIR == 1) locate_in_registers(found, values, knots, count, 2);
    if (count / PAIR == 2) locate_in_registers(found, values, knots, count, 3);
    return;
  }
#endif
  if (count <= (size_t)8 * MF_DOUBLES) {
    for (size_t row = 0; row < MF_CURVE_BATCH; row += RUN_ROWS) {
      mf_longs below[RUN] = {{0}};
      for (size_t k = 0; k < count; k++) {
        MF_UNROLL for (size_t i = 0; i < RUN; i++) {
          below[i] -= (mf_longs)(mf_load_d(values + row + i * MF_DOUBLES) >= knots[k]);
        }
      }
      MF_UNROLL for (size_t i = 0; i < RUN; i++) memcpy(found + row + i * MF_DOUBLES, &below[i], sizeof below[i]);
    }
    return;
  }
  for (size_t row = 0; row < MF_CURVE_BATCH; row += RUN) {
    size_t base[RUN] = {0};
    for (size_t left = count; left > 1; left -= left / 2) {
      MF_UNROLL for (size_t i = 0; i < RUN; i++) {
        base[i] = values[row + i] >= knots[base[i] + left / 2] ? base[i] + left / 2 : base[i];
      }
    }
    MF_UNROLL for (size_t i = 0; i < RUN; i++) found[row + i] = (int64_t)base[i] + (values[row + i] >= knots[base[i]]);
  }
}

/* Two short loops overlap better than one long one. */
MF_INLINE void along_curve(double *out, const double *values, const mf_curve *curve, double *slopes, bool relative) {
  enum { VECTORS = MF_CURVE_BATCH / MF_DOUBLES };
  const bool inverse = curve->inverse;
  const mf_segment *segments = curve->segments;
  _Alignas(MF_VECTOR_BYTES) int64_t found[MF_CURVE_BATCH];
  mf_doubles place[VECTORS], height[VECTORS], first_slope[VECTORS], last_slope[VECTORS], per_width[VECTORS];
  locate(found, values, curve->knots, curve->count);
  for (size_t v = 0; v < VECTORS; v++) {
    const void *own[MF_DOUBLES];
    mf_doubles start = {0}, base = {0};
    MF_UNROLL for (size_t i = 0; i < MF_DOUBLES; i++) own[i] = segments + found[v * MF_DOUBLES + i];
    mf_gather_pairs(&start, per_width + v, own, offsetof(mf_segment, start));
    mf_gather_pairs(&base, height + v, own, offsetof(mf_segment, base));
    mf_gather_pairs(first_slope + v, last_slope + v, own, offsetof(mf_segment, first_slope));
    const mf_doubles value = mf_load_d(values + v * MF_DOUBLES), share = (value - start) * per_width[v];
    place[v] = mf_min_d(mf_max_d(share, mf_splat_d(0)), mf_splat_d(1));
    mf_store_d(out + v * MF_DOUBLES, (relative ? base - value : base) + height[v] * (share - place[v]));
  }
  for (size_t v = 0; v < VECTORS; v++) {
    const mf_doubles t = place[v], a = first_slope[v], b = last_slope[v];
    const mf_doubles bent = inverse ? MF_RATIONAL_INVERSE(t, a, b, mf_sqrt_d) : MF_RATIONAL_VALUE(t, a, b);
    mf_store_d(out + v * MF_DOUBLES, mf_load_d(out + v * MF_DOUBLES) + height[v] * bent);
    if (!slopes) continue;
    const mf_doubles at = inverse ? bent : t, chord = height[v] * per_width[v];
    mf_store_d(slopes + v * MF_DOUBLES, MF_RATIONAL_SLOPE(at, a, b) * (inverse ? 1 / chord : chord));
  }
}

MF_KERNEL void evaluate(double *out, const double *values, const mf_curve *curve, double *slopes) {
  along_curve(out, values, curve, slopes, false);
}

MF_KERNEL void displace(double *out, const double *values, const mf_curve *curve, double *slopes) {
  along_curve(out, values, curve, slopes, true);
}

const mf_curve_kernels MF_ON_PATH(mf_curve_path) = {evaluate, displace};
