# The spline flow's methods for the generics of R/model.R.

#' @export
open_model.spline_flow <- function(fit, arg = "fit") {
  fit <- upgrade_fit(fit)
  check_spline_flow(fit)
  fit
}

#' @export
refit_model.spline_flow <- function(fit, data) fit_spline_flow(data, fit$support_given, fit$control)

#' @export
draw_points.spline_flow <- function(fit, count, times) draw_flow(fit, count, times)
