#include "neural/ept.h"
#include "bridge/neural.h"

#include <string.h>

static mf_divergence as_divergence(SEXP list) {
  const int divergence = mf_int_field(list, "divergence");
  mf_require(divergence >= MF_KL && divergence <= MF_L2, "divergence");
  return (mf_divergence)divergence;
}

static size_t count_field(SEXP list, const char *name) { return (size_t)mf_int_field(list, name); }

static mf_ept_settings as_settings(SEXP target, SEXP source, SEXP settings, int threads) {
  const mf_points points = mf_as_points(target);
  return (mf_ept_settings){.critic = {.target = points,
                                      .held_target = count_field(target, "held_out"),
                                      .held_particles = count_field(source, "held_out"),
                                      .divergence = as_divergence(settings),
                                      .training = mf_as_training(settings),
                                      .penalty = mf_number_field(settings, "penalty"),
                                      .step_size = mf_number_field(settings, "step_size"),
                                      .relaxation = mf_number_field(settings, "relaxation"),
                                      .fixed = count_field(settings, "fixed"),
                                      .updates = count_field(settings, "updates"),
                                      .lower = mf_as_doubles(mf_field(settings, "lower"), points.width, "lower"),
                                      .upper = mf_as_doubles(mf_field(settings, "upper"), points.width, "upper"),
                                      .threads = threads},
                           .steps = count_field(settings, "steps"),
                           .patience = count_field(settings, "patience"),
                           .frame_rows = count_field(settings, "frame_rows"),
                           .keep_networks = mf_int_field(settings, "keep_networks")};
}

static mf_generator_settings as_generator(SEXP list, size_t width) {
  mf_generator_settings generator = {
      .training = mf_as_training(list), .cycles = count_field(list, "cycles"), .epochs = count_field(list, "epochs")};
  const mf_shape shape = generator.training.shape;
  mf_require(mf_grid_size(shape.grids[shape.depth]) == width, "widths");
  if (Rf_isNull(mf_field(list, "average"))) return generator;
  generator.average = mf_as_saved_network(mf_field(list, "average"), shape);
  generator.memory = mf_number_field(list, "memory");
  generator.memory_growth = mf_number_field(list, "memory_growth");
  return generator;
}

static SEXP pack_history(const mf_ept_fit *fit) {
  SEXP history = mf_new_matrix(fit->rounds, 5);
  for (size_t i = 0; i < fit->rounds; i++) {
    const mf_critic_round round = fit->history[i];
    const double row[] = {round.loss, round.slope_norm, round.separation, round.step.size, round.step.reach};
    for (size_t j = 0; j < 5; j++) REAL(history)[j * fit->rounds + i] = row[j];
  }
  return history;
}

static SEXP pack_frames(const mf_ept_fit *fit) {
  SEXP frames = PROTECT(Rf_allocVector(VECSXP, (R_xlen_t)fit->frames));
  for (size_t k = 0; k < fit->frames; k++) {
    const mf_matrix frame = fit->frame[k];
    SEXP x = SET_VECTOR_ELT(frames, (R_xlen_t)k, mf_new_matrix(frame.rows, frame.cols));
    memcpy(REAL(x), frame.values, frame.rows * frame.cols * sizeof(double));
  }
  UNPROTECT(1);
  return frames;
}

/* One a step; or the generator, and if it has an average, that and the ratio's network. */
static SEXP pack_networks(const mf_ept_fit *fit) {
  const mf_mlp *last[] = {&fit->generator, &fit->average, &fit->critic};
  const size_t count = fit->networks ? fit->steps : fit->average.depth > 0 ? 3 : 1;
  SEXP networks = PROTECT(Rf_allocVector(VECSXP, (R_xlen_t)count));
  for (size_t k = 0; k < count; k++) {
    if (!fit->networks) {
      SET_VECTOR_ELT(networks, (R_xlen_t)k, mf_pack_network(last[k]));
    } else if (fit->networks[k]) {
      SET_VECTOR_ELT(networks, (R_xlen_t)k, mf_new_saved_network(fit->networks[k], fit->saved_size));
    }
  }
  UNPROTECT(1);
  return networks;
}

/* Each sample is a list of `points`, `weights` and the count `held_out`. Returns NULL if training diverged. */
SEXP C_fit_ept(SEXP target, SEXP source, SEXP settings, SEXP threads, SEXP listener) {
  const mf_ept_settings inner = as_settings(target, source, settings, Rf_asInteger(threads));
  mf_points particles = mf_as_points(source);
  const mf_shape ratio = inner.critic.training.shape;
  mf_require(mf_grid_size(ratio.grids[0]) == particles.width && mf_grid_size(ratio.grids[ratio.depth]) == 1, "widths");
  mf_progress progress = mf_as_progress(listener);
  SEXP generator = mf_field(settings, "generator");
  mf_ept_fit fit;
  GetRNGstate();
  if (Rf_isNull(generator)) {
    fit = mf_fit_ept(&inner, &particles, &progress);
  } else {
    const mf_generator_settings outer = as_generator(generator, inner.critic.target.width);
    fit = mf_fit_generator(&inner, &outer, &particles, &progress);
  }
  PutRNGstate();
  if (fit.diverged) return R_NilValue;

  const char *names[] = {"particles", "networks", "history", "frames", "frame_steps", "converged", ""};
  SEXP result = PROTECT(Rf_mkNamed(VECSXP, names));
  SET_VECTOR_ELT(result, 0, mf_points_matrix(&particles));
  SET_VECTOR_ELT(result, 1, pack_networks(&fit));
  SET_VECTOR_ELT(result, 2, pack_history(&fit));
  SET_VECTOR_ELT(result, 3, pack_frames(&fit));
  SET_VECTOR_ELT(result, 4, mf_new_ints(fit.frame_step, fit.frames));
  SET_VECTOR_ELT(result, 5, Rf_ScalarLogical(fit.converged));
  UNPROTECT(1);
  return result;
}

/* Takes the Euler steps of `flow`: a list of `networks`, their `widths`, the `divergence`, `sizes`, `reaches` and `fixed`. */
SEXP C_move_points(SEXP flow, SEXP points, SEXP threads, SEXP listener) {
  mf_network_list list = mf_as_network_list(mf_field(flow, "networks"), mf_field(flow, "widths"));
  const size_t steps = (size_t)XLENGTH(list.networks);
  const double *sizes = mf_as_doubles(mf_field(flow, "sizes"), steps, "sizes");
  const double *reaches = mf_as_doubles(mf_field(flow, "reaches"), steps, "reaches");
  const mf_divergence divergence = as_divergence(flow);
  mf_points x = mf_narrow_points(mf_as_sample(points, R_NilValue));
  mf_require(x.width == list.network.inputs && list.network.outputs == 1, "widths");
  const size_t fixed = count_field(flow, "fixed");
  mf_require(fixed < x.width, "fixed");
  const mf_pass *passes = mf_new_passes(&list.network, Rf_asInteger(threads));
  mf_progress progress = mf_as_progress(listener);
  for (size_t k = 0; k < steps; k++) {
    mf_advance(&progress, (double)k / (double)steps);
    mf_load_from_list(&list, k);
    mf_move_particles(&list.network, passes, Rf_asInteger(threads), divergence,
                      (mf_euler_step){sizes[k], reaches[k], fixed}, &x, NULL);
  }
  return mf_points_matrix(&x);
}
