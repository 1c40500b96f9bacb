# Dynamic PPMM's methods for the generics of R/model.R.

#' @export
open_model.dppmm <- function(fit, arg = "fit") {
  fit <- upgrade_fit(fit)
  check_dppmm(fit)
  fit
}

#' @export
refit_model.dppmm <- function(fit, data) {
  fit_dppmm(data, fit$support_given, as_control(fit$control, "ppmm_control"), fit$scale)
}

# A knot of a cubic spline has 0.27 times the influence of the one before it.
#' @export
snapshot_reach.dppmm <- function(fit) 3

#' @export
draw_points.dppmm <- function(fit, count, times) {
  follow_paths(fit, list(points = base_draws(fit, count), origin = 0L), model_query(fit, times, count))
}

#' @export
carry_points.dppmm <- function(fit, points, from, times) {
  follow_points(fit, points, from, model_query(fit, times, nrow(points)))
}

#' @export
velocity_at.dppmm <- function(fit, points, time) {
  follow_points(fit, points, time, model_query(fit, time, nrow(points), TRUE))[[1L]]
}

model_query <- function(fit, times, paths, velocity = FALSE) {
  path_query(fit, restore_times(times, fit$clock), TRUE, NULL, paths, velocity)
}
