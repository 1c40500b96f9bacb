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

#' @export
snapshot_reach.dppmm <- function(fit) spline_reach

#' @export
draw_points.dppmm <- function(fit, count, times, given = NULL) {
  query <- model_query(fit, times, count)
  if (has_plain_lines(fit)) return(follow_paths(fit, list(points = base_draws(fit, count), origin = 0L), query))
  drawn <- draw_population(fit, count, query, given)
  structure(drawn$points, lines = do.call(cbind, drawn$lines))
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
