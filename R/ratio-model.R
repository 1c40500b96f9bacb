# The density ratio's methods for the generics of R/model.R, and its kept samples.

#' @export
open_model.density_ratio <- function(fit, arg = "fit") {
  fit <- check_fit(upgrade_fit(fit), c("regression", "networks", "widths", "features", "loss", "schema"))
  if (!isTRUE(fit$loss %in% c("logistic", "lsdr"))) stop_damaged("loss")
  check_schema(fit$schema)
  check_features(fit$features, length(fit$schema$names))
  check_regression(fit$regression, feature_count(fit$features))
  fit
}

#' @export
refit_model.density_ratio <- function(fit, data) {
  fit_ratio(data, fit$schema, ratio_options(fit$loss, fit$penalty, fit$control))
}

# `needs` names the further fields that the caller reads.
open_ratio <- function(fit, needs = character()) {
  if (!inherits(fit, "density_ratio")) stop_argument("object", "a fit from density_ratio()", fit)
  check_fit(open_model(fit), needs)
}

kept_sample <- function(fit, name) {
  sample <- if (is.list(training_data(fit))) fit$data[[name]]
  if (!is.list(sample) || !identical(ncol(sample$points), length(fit$schema$names))) stop_damaged("data")
  if (!is.null(sample$weights) && !is_finite_numbers(sample$weights, nrow(sample$points))) stop_damaged("weights")
  sample
}

has_row_numbers <- function(sample) {
  is_number(sample$n_input) && sample$n_input <= size_limits[["rows"]] && is.numeric(sample$rows) &&
    length(sample$rows) == nrow(sample$points) && isTRUE(all(sample$rows >= 1 & sample$rows <= sample$n_input))
}

# A sample's points in the user's rows, with NA where a row had no weight.
input_rows <- function(sample, schema) {
  if (!has_row_numbers(sample)) stop_damaged("data")
  check_output_size(sample$n_input, ncol(sample$points))
  points <- sample$points[match(seq_len(sample$n_input), sample$rows), , drop = FALSE]
  if (is.null(schema[["levels"]])) points else points_frame(points, schema)
}
