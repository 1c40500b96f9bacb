#include "bridge/maps.h"

#include "base/workspace.h"
#include "bridge/objects.h"
#include "bridge/transform.h"

#include <math.h>

static double *finite_field(SEXP list, const char *name, size_t length) {
  double *values = mf_as_doubles(mf_field(list, name), length, name);
  bool finite = true;
  for (size_t i = 0; i < length; i++) finite &= isfinite(values[i]) != 0;
  mf_require(finite, name);
  return values;
}

mf_units mf_as_units(SEXP units, size_t cols) {
  const mf_units read = {finite_field(units, "centre", cols), finite_field(units, "scale", cols)};
  for (size_t j = 0; j < cols; j++) mf_require(read.scale[j] > 0, "scale");
  return read;
}

static void put(SEXP list, R_xlen_t *field, SEXP value) { SET_VECTOR_ELT(list, (*field)++, value); }

static SEXP pack_margins(const mf_margin *margins, size_t cols) {
  if (!margins) return R_NilValue;
  SEXP packed = PROTECT(Rf_allocVector(VECSXP, (R_xlen_t)cols));
  for (R_xlen_t j = 0; j < XLENGTH(packed); j++) SET_VECTOR_ELT(packed, j, mf_pack_margin(margins[j]));
  UNPROTECT(1);
  return packed;
}

static SEXP pack_scoring(mf_scoring scoring, size_t cols) {
  if (!scoring.margins) return R_NilValue;
  SEXP packed = PROTECT(Rf_mkNamed(VECSXP, (const char *[]){"margins", "shear", ""}));
  SET_VECTOR_ELT(packed, 0, pack_margins(scoring.margins, cols));
  if (scoring.shear) SET_VECTOR_ELT(packed, 1, mf_new_doubles(scoring.shear, cols * cols));
  UNPROTECT(1);
  return packed;
}

mf_scoring mf_as_scoring(SEXP scoring, mf_units units, size_t cols) {
  if (Rf_isNull(scoring)) return mf_linear_scoring(units, cols);
  return (mf_scoring){mf_as_margins(mf_field(scoring, "margins"), cols),
                      Rf_isNull(mf_field(scoring, "shear")) ? NULL : finite_field(scoring, "shear", cols * cols)};
}

static SEXP pack_potential(const mf_potential *potential, size_t cols) {
  if (!potential) return R_NilValue;
  const char *names[] = {"cols",  "matrix",       "landmarks", "offsets",     "temperature",
                         "entry", "entry_offset", "exit",      "exit_offset", ""};
  SEXP packed = PROTECT(Rf_mkNamed(VECSXP, names));
  R_xlen_t field = 0;
  put(packed, &field, Rf_ScalarInteger((int)potential->cols));
  put(packed, &field, mf_new_doubles(potential->matrix, potential->cols * potential->cols));
  put(packed, &field, mf_new_doubles(potential->landmarks, potential->cols * potential->count));
  put(packed, &field, mf_new_doubles(potential->offsets, potential->count));
  put(packed, &field, Rf_ScalarReal(potential->temperature));
  put(packed, &field, mf_new_doubles(potential->entry.matrix, cols * cols));
  put(packed, &field, mf_new_doubles(potential->entry.offset, cols));
  put(packed, &field, mf_new_doubles(potential->exit.matrix, cols * cols));
  put(packed, &field, mf_new_doubles(potential->exit.offset, cols));
  UNPROTECT(1);
  return packed;
}

static const mf_potential *as_potential(SEXP packed, size_t all_cols) {
  if (Rf_isNull(packed)) return NULL;
  const size_t cols = (size_t)mf_int_field(packed, "cols"), count = (size_t)Rf_xlength(mf_field(packed, "offsets"));
  const double temperature = *finite_field(packed, "temperature", 1);
  mf_require(cols > 0 && cols <= mf_min_size(all_cols, MF_MOST_POTENTIAL_COLS) && count > 0 && temperature > 0,
             "potential");
  mf_potential *potential = MF_NEW(mf_potential, 1);
  *potential = (mf_potential){
      cols,
      count,
      finite_field(packed, "matrix", cols * cols),
      finite_field(packed, "landmarks", cols * count),
      finite_field(packed, "offsets", count),
      temperature,
      {finite_field(packed, "entry", all_cols * all_cols), finite_field(packed, "entry_offset", all_cols)},
      {finite_field(packed, "exit", all_cols * all_cols), finite_field(packed, "exit_offset", all_cols)}};
  return potential;
}

SEXP mf_pack_result(const mf_result *result) {
  const char *names[] = {"directions", "knot_counts", "from",       "to",           "affines",   "affine_after",
                         "smooth",     "potential",   "departure",  "calibration",  "outcome",   "trace",
                         "cost",       "excess",      "difference", "within_noise", "stand_ins", ""};
  const mf_map *map = &result->map;
  SEXP packed = PROTECT(Rf_mkNamed(VECSXP, names));
  R_xlen_t field = 0;
  put(packed, &field, mf_new_doubles(map->directions, map->steps * map->cols));
  put(packed, &field, mf_new_ints(map->knot_counts, map->steps));
  put(packed, &field, mf_new_doubles(map->from, map->knots));
  put(packed, &field, mf_new_doubles(map->to, map->knots));
  put(packed, &field, mf_new_doubles(map->affine_values, map->affines * map->cols * (map->cols + 1)));
  put(packed, &field, mf_new_ints(map->affine_after, map->affines));
  put(packed, &field, Rf_ScalarLogical(map->smooth));
  put(packed, &field, pack_potential(map->potential, map->cols));
  put(packed, &field, pack_scoring(map->departure, map->cols));
  put(packed, &field, pack_margins(map->calibration, map->cols));
  put(packed, &field, Rf_ScalarInteger((int)result->outcome));
  put(packed, &field, mf_new_doubles(result->trace, map->steps));
  put(packed, &field, Rf_ScalarReal(result->cost));
  put(packed, &field, Rf_ScalarReal(isnan(result->excess) ? NA_REAL : result->excess));
  put(packed, &field, Rf_ScalarReal(result->difference));
  put(packed, &field, Rf_ScalarLogical(result->within_noise));
  put(packed, &field, Rf_ScalarInteger((int)result->stand_ins));
  UNPROTECT(1);
  return packed;
}

static mf_map as_steps(SEXP packed, size_t cols) {
  SEXP counts = mf_field(packed, "knot_counts"), after = mf_field(packed, "affine_after");
  mf_map map = {.cols = cols,
                .steps = (size_t)Rf_xlength(counts),
                .affines = (size_t)Rf_xlength(after),
                .smooth = mf_int_field(packed, "smooth") != 0};
  map.knot_counts = mf_as_ints(counts, map.steps, "knot_counts");
  map.affine_after = mf_as_ints(after, map.affines, "affine_after");
  for (size_t s = 0; s < map.steps; s++) {
    mf_require(map.knot_counts[s] > 0, "knot_counts");
    map.knots += (size_t)map.knot_counts[s];
  }
  for (size_t a = 0; a < map.affines; a++) {
    const int earliest = a > 0 ? map.affine_after[a - 1] : 0;
    mf_require(map.affine_after[a] >= earliest && (size_t)map.affine_after[a] <= map.steps, "affine_after");
  }
  map.directions = finite_field(packed, "directions", map.steps * cols);
  map.affine_values = finite_field(packed, "affines", map.affines * cols * (cols + 1));
  map.from = finite_field(packed, "from", map.knots);
  map.to = finite_field(packed, "to", map.knots);
  bool increasing = true;
  for (size_t s = 0, k = 0; s < map.steps; s++) {
    const size_t end = k + (size_t)map.knot_counts[s];
    for (k++; k < end; k++) increasing &= map.from[k - 1] < map.from[k] && map.to[k - 1] < map.to[k];
  }
  mf_require(increasing, "knots");
  return map;
}

/* Whether the scores that one map ends with are those that the next starts from, so that the values between are not
 * needed. */
static bool joins(SEXP earlier, SEXP later) {
  const int default_comparison = 16; /* as identical() */
  return Rf_isNull(mf_field(later, "potential")) &&
         R_compute_identical(mf_field(earlier, "arrival"), mf_field(later, "departure"), default_comparison);
}

const mf_route *mf_as_routes(SEXP maps, SEXP units, size_t cols, size_t backward, bool from_base, bool jacobian) {
  mf_require(TYPEOF(maps) == VECSXP && backward <= (size_t)XLENGTH(maps), "maps");
  const mf_units read = mf_as_units(units, cols);
  mf_route *routes = MF_ZEROS(mf_route, (size_t)XLENGTH(maps));
  for (R_xlen_t r = 0; r < XLENGTH(maps); r++) {
    SEXP packed = VECTOR_ELT(maps, r), calibration = mf_field(packed, "calibration");
    const bool inverse = routes[r].inverse = (size_t)r < backward;
    const bool follows = r > 0 && (size_t)r != backward && !jacobian;
    const bool resumes = routes[r].resumes =
        follows && (inverse ? joins(packed, VECTOR_ELT(maps, r - 1)) : joins(VECTOR_ELT(maps, r - 1), packed));
    mf_map map = as_steps(packed, cols);
    map.potential = as_potential(mf_field(packed, "potential"), cols);
    if (!Rf_isNull(calibration)) map.calibration = mf_as_margins(calibration, cols);
    if (inverse || !(resumes || (from_base && r == 0)))
      map.departure = mf_as_scoring(mf_field(packed, "departure"), read, cols);
    if (!inverse || !resumes) map.arrival = mf_as_scoring(mf_field(packed, "arrival"), read, cols);
    mf_require(mf_plan_route(routes + r, &map, jacobian), "affines");
    mf_poll_interrupt();
  }
  return routes;
}
