#include "bridge/transport.h"

#include "base/workspace.h"
#include "bridge/kde.h"
#include "bridge/maps.h"
#include "bridge/objects.h"
#include "bridge/splines.h"
#include "transport/chain.h"
#include "transport/paths.h"

#include <R_ext/Random.h>
#include <limits.h>

static int choice_field(SEXP list, const char *name, int last) {
  const int choice = mf_int_field(list, name);
  mf_require(choice >= 0 && choice <= last, name);
  return choice;
}

static void keep_result(void *maps, size_t index, const mf_result *result) {
  SET_VECTOR_ELT((SEXP)maps, (R_xlen_t)index, mf_pack_result(result));
}

typedef struct {
  mf_chain chain;
  mf_rules rules;
  int threads;
  mf_progress progress;
} fitting;

static void fit_with(const mf_fourier *fourier, void *context) {
  fitting *job = context;
  job->rules.fourier = fourier;
  mf_fit_chain(&job->chain, &job->rules, job->threads, &job->progress);
}

static mf_rules as_rules(SEXP settings) {
  return (mf_rules){.directions = (mf_direction_rule)choice_field(settings, "directions", MF_RANDOM),
                    .map = (mf_map_rule)choice_field(settings, "map", MF_KDE_MAP),
                    .stopping = (mf_stopping_rule)choice_field(settings, "stopping", MF_STOP_AT_REST),
                    .gaussian = choice_field(settings, "gaussian", 1) == 1,
                    .margins = choice_field(settings, "margins", 1) == 1,
                    .refine = choice_field(settings, "refine", 1) == 1,
                    .patience = (size_t)choice_field(settings, "patience", INT_MAX),
                    .max_steps = (size_t)choice_field(settings, "max_steps", INT_MAX),
                    .tolerance = mf_number_field(settings, "tolerance"),
                    .kde = mf_as_kde_rules(settings)};
}

SEXP C_fit_maps(SEXP points, SEXP weights, SEXP scorings, SEXP units, SEXP settings, SEXP listener) {
  const mf_sample *samples = mf_as_samples(points, weights);
  const size_t count = (size_t)XLENGTH(points);
  for (size_t k = 0; k < count; k++) mf_require(samples[k].rows > 0 && samples[k].cols > 0, "data");
  mf_require(TYPEOF(scorings) == VECSXP && (size_t)XLENGTH(scorings) == count, "margins");
  const mf_units read = mf_as_units(units, samples->cols);
  mf_scoring *each = MF_NEW(mf_scoring, count);
  for (size_t k = 0; k < count; k++) each[k] = mf_as_scoring(VECTOR_ELT(scorings, (R_xlen_t)k), read, samples->cols);
  fitting job = {{samples, each, count, read, (size_t)choice_field(settings, "particles", INT_MAX),
                  mf_number_field(settings, "base_sd"), choice_field(settings, "carried", 1) == 1, keep_result, NULL},
                 as_rules(settings),
                 mf_int_field(settings, "threads"),
                 mf_as_progress(listener)};
  mf_require(job.chain.particles > 0 || (count > 1 && !job.chain.carried), "control");
  SEXP maps = PROTECT(Rf_allocVector(VECSXP, (R_xlen_t)mf_map_count(&job.chain)));
  job.chain.receiver = maps;
  GetRNGstate();
  if (job.rules.map == MF_KDE_MAP) {
    mf_with_fourier(mf_kde_fourier_size(job.rules.kde.bins), fit_with, &job);
  } else {
    fit_with(NULL, &job);
  }
  PutRNGstate();
  UNPROTECT(1);
  return maps;
}

/* Returns the points after each map whose `wanted` is 1, and last the log Jacobians if they were asked for. */
SEXP C_carry(SEXP points, SEXP maps, SEXP units, SEXP request) {
  const mf_sample start = mf_as_sample(points, R_NilValue);
  const bool from_base = mf_int_field(request, "from_base") != 0;
  const size_t count = (size_t)Rf_xlength(maps), rows = start.rows, cols = start.cols;
  const int *wanted = mf_as_ints(mf_field(request, "wanted"), count, "maps");
  const bool jacobian = mf_int_field(request, "jacobian") != 0;
  const mf_route *routes =
      mf_as_routes(maps, units, cols, mf_int_field(request, "inverse") ? count : 0, from_base, jacobian);
  SEXP results = PROTECT(Rf_allocVector(VECSXP, (R_xlen_t)(count + jacobian)));
  double **arrivals = MF_ZEROS(double *, count + 1);
  for (size_t r = 0; r < count; r++) {
    if (wanted[r]) arrivals[r] = REAL(SET_VECTOR_ELT(results, (R_xlen_t)r, mf_new_matrix(rows, cols)));
  }
  if (jacobian)
    arrivals[count] = REAL(SET_VECTOR_ELT(results, (R_xlen_t)count, Rf_allocVector(REALSXP, (R_xlen_t)rows)));
  mf_carry(start, routes, count, arrivals, arrivals[count], mf_int_field(request, "threads"));
  UNPROTECT(1);
  return results;
}

SEXP C_follow(SEXP points, SEXP maps, SEXP units, SEXP request) {
  const mf_sample start = mf_as_sample(points, R_NilValue);
  const bool from_base = mf_int_field(request, "from_base") != 0;
  const size_t count = (size_t)Rf_xlength(maps),
               backward = (size_t)choice_field(request, "backward", from_base ? 0 : INT_MAX);
  const mf_route *routes = mf_as_routes(maps, units, start.cols, backward, from_base, false);
  const double *knots = mf_as_doubles(mf_field(request, "knots"), count + !from_base, "times");
  mf_require_knots(knots, count + !from_base);
  mf_spline_query query;
  SEXP results = PROTECT(mf_prepare_query(&query, request, start.rows, start.cols));
  mf_follow(start, from_base, routes, count, knots, &query);
  UNPROTECT(1);
  return results;
}
