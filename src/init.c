#include "base/paths.h"
#include "base/threads.h"
#include "bridge/checks.h"
#include "bridge/dynamics.h"
#include "bridge/findings.h"
#include "bridge/flow.h"
#include "bridge/gaussian.h"
#include "bridge/groups.h"
#include "bridge/inputs.h"
#include "bridge/mmd.h"
#include "bridge/neural.h"
#include "bridge/rules.h"
#include "bridge/sde.h"
#include "bridge/splines.h"
#include "bridge/transform.h"
#include "bridge/transport.h"

#include <R_ext/Rdynload.h>
#include <R_ext/Visibility.h>

/* Switches to `path` if this processor has it, and returns the path in use before and the widest one. */
static SEXP C_vector_path(SEXP path) {
  SEXP state = PROTECT(Rf_allocVector(INTSXP, 2));
  INTEGER(state)[0] = (int)mf_path_in_use();
  INTEGER(state)[1] = (int)mf_widest_path();
  const int wanted = Rf_asInteger(path);
  if (wanted >= 0 && wanted <= (int)mf_widest_path()) mf_use_path((mf_path)wanted);
  UNPROTECT(1);
  return state;
}

#define ROUTINE(name, arguments) {#name, (DL_FUNC)(void (*)(void))(name), arguments},

// clang-format off
static const R_CallMethodDef routines[] = {
  ROUTINE(C_vector_path, 1)
  MF_INPUTS_ROUTINES(ROUTINE)
  MF_TRANSPORT_ROUTINES(ROUTINE)
  MF_SPLINES_ROUTINES(ROUTINE)
  MF_MMD_ROUTINES(ROUTINE)
  MF_NEURAL_ROUTINES(ROUTINE)
  MF_FLOW_ROUTINES(ROUTINE)
  MF_FINDINGS_ROUTINES(ROUTINE)
  MF_SDE_ROUTINES(ROUTINE)
  MF_CHECKS_ROUTINES(ROUTINE)
  MF_DYNAMICS_ROUTINES(ROUTINE)
  MF_GROUPS_ROUTINES(ROUTINE)
  MF_TRANSFORM_ROUTINES(ROUTINE)
  MF_RULES_ROUTINES(ROUTINE)
  MF_GAUSSIAN_ROUTINES(ROUTINE)
  {NULL, NULL, 0}
};
// clang-format on

attribute_visible void R_init_mongeflow(DllInfo *library);

attribute_visible void R_init_mongeflow(DllInfo *library) {
  mf_threads_init();
  mf_use_path(mf_widest_path());
  R_registerRoutines(library, NULL, routines, NULL, NULL);
  R_useDynamicSymbols(library, FALSE);
  R_forceSymbols(library, TRUE);
}
