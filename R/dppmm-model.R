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
draw_points.dppmm <- function(fit, count, times) follow_draws(fit, base_draws(fit, count), times)

#' @export
carry_points.dppmm <- function(fit, points, from, times) follow_points(fit, points, from, times, FALSE)

#' @export
velocity_at.dppmm <- function(fit, points, time) follow_points(fit, points, time, time, TRUE)[[1L]]

follow_draws <- function(fit, base, times, velocity = FALSE) {
  follow_paths(fit, base, 0L, path_query(fit, restore_times(times, fit$clock), TRUE, NULL, nrow(base), velocity))
}

follow_points <- function(fit, points, from, times, velocity) {
  origin <- snapshot_index(fit, restore_times(from, fit$clock), "from")
  query <- path_query(fit, restore_times(times, fit$clock), TRUE, NULL, nrow(points), velocity)
  follow_paths(fit, to_continuous(points, fit$support, snapshot = origin), origin, query)
}
