#include "bridge/sde.h"

#include "base/workspace.h"
#include "bridge/objects.h"
#include "sde/integrate.h"
#include "sde/systems.h"

#include <R_ext/Random.h>
#include <string.h>

typedef struct {
  SEXP function, points;
  mf_system system;
  double parameter;
} drift_source;

static void built_in_drift(const void *context, mf_matrix points, double time, double *velocity) {
  (void)time;
  const drift_source *source = context;
  mf_system_drift(source->system, source->parameter, points, velocity);
}

/* The function gets a copy, which it may keep, and it may draw random numbers of its own. */
static void own_drift(const void *context, mf_matrix points, double time, double *velocity) {
  const drift_source *source = context;
  const size_t size = points.rows * points.cols;
  SEXP copy = PROTECT(Rf_duplicate(source->points)), now = PROTECT(Rf_ScalarReal(time));
  SEXP call = PROTECT(Rf_lang3(source->function, copy, now));
  PutRNGstate();
  SEXP found = PROTECT(Rf_eval(call, R_BaseEnv));
  GetRNGstate();
  memcpy(velocity, mf_as_doubles(found, size, "drift"), size * sizeof(double));
  UNPROTECT(4);
}

SEXP C_integrate_sde(SEXP points, SEXP drift, SEXP steps) {
  SEXP result = PROTECT(Rf_mkNamed(VECSXP, (const char *[]){"points", "taken", "moves", "changes", ""}));
  drift_source source = {.function = drift, .points = SET_VECTOR_ELT(result, 0, Rf_duplicate(points))};
  const mf_matrix moving = mf_as_matrix(source.points, "data");
  if (!Rf_isFunction(drift)) {
    source.system = (mf_system)mf_int_field(drift, "system");
    source.parameter = mf_number_field(drift, "parameter");
    mf_require(source.system < MF_SYSTEMS && (source.system != MF_VAN_DER_POL || moving.cols == 2), "drift");
  }
  const mf_sde_steps plan = {mf_as_doubles(mf_field(steps, "spreads"), moving.cols, "diffusion"),
                             mf_number_field(steps, "start"), mf_number_field(steps, "length"),
                             (size_t)mf_int_field(steps, "count"), mf_int_field(steps, "corrected") != 0};
  const double *zeros = MF_ZEROS(double, moving.cols);
  const mf_sde_squares squares = {REAL(SET_VECTOR_ELT(result, 2, mf_new_doubles(zeros, moving.cols))),
                                  REAL(SET_VECTOR_ELT(result, 3, mf_new_doubles(zeros, moving.cols)))};
  GetRNGstate();
  const size_t taken =
      mf_integrate(moving, (mf_drift){Rf_isFunction(drift) ? own_drift : built_in_drift, &source}, plan, squares);
  PutRNGstate();
  SET_VECTOR_ELT(result, 1, Rf_ScalarReal((double)taken));
  UNPROTECT(1);
  return result;
}
