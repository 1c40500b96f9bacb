#' How fast a distribution moves
#'
#' Gives the distance that the population moves across each interval between snapshots, and that distance per unit of
#' time. [transport_drivers()] splits the movement among the variables.
#'
#' The distance is the root mean squared movement along the model's paths. For [dppmm()] that estimates the
#' 2-Wasserstein distance; for [fit_sde()] it includes the wandering of the diffusion. Squares make much of a few
#' extreme rows, so model a skewed variable on the log scale. A change of category counts 1, and an ordered factor moves
#' by its level numbers. Columns after the formula's bar do not move.
#'
#' Two samples of an unchanging population are also some distance apart, which makes short intervals look fast. `noise`
#' estimates that part, from how far the arrivals move when the model is fitted again to resampled rows.
#'
#' @param fit A fit from [dppmm()] or [fit_sde()].
#' @param scale The unit of distance, which the result names. `TRUE` divides each column by its standard deviation
#'   within the snapshots, as an effect size does; `FALSE` keeps the data's own units; or give a divisor for each
#'   column. `NULL` is `FALSE` for principal components and for a fit with `scale = "none"`, and otherwise `TRUE`. No
#'   choice depends on how far the population moves, so speeds can be compared between fits. To compare populations
#'   whose spreads differ, use `by`, or the same divisors for both.
#' @inheritParams transitions
#' @return A data frame with `print()`, `plot()`, [confint()][confint.mongeflow_transitions] and
#'   [rbind()][rbind.mongeflow_finding] methods, and a row for each interval: its ends `from` and `to`; the `distance`;
#'   the `speed`, per unit of time (per day for dates, per second for date-times); and the `noise`, the speed that
#'   sampling error alone would give. With `by`, a first column `group` holds the condition.
#' @examples
#' set.seed(1)
#' fit <- dppmm(cbind(Solar.R, Wind, Temp) ~ Month, airquality)
#' transport_speed(fit)
#' plot(transport_speed(fit))
#'
#' chicks <- dppmm(weight ~ Time, ChickWeight, subset = Time %in% c(0, 10, 20))
#' transport_speed(chicks, scale = FALSE, by = ~Diet)
#' @export
transport_speed <- function(fit, scale = NULL, by = NULL) {
  fit <- open_path_model(fit)
  data <- snapshots_or_draws(fit)
  by <- read_conditions(by, fit, data)
  query <- list(units = movement_units(fit, data, scale, by), by = by)
  # Groups that share the fit share its refits.
  refits <- if (!is.null(by) && is_conditioned_on(data, by)) noise_models(fit, data)
  columns <- find_by_group(fit, data, find_speeds, c(query, list(noise = TRUE, refits = refits)))
  new_finding(
    columns, "speed",
    paste0("Distance moved in each interval, in ", query$units$name, ", and speed per ", time_unit(fit)),
    c("noise: the speed that sampling error alone would give.", absent_groups(columns, by)),
    time_label = time_label(fit), time_unit = time_unit(fit), unit = query$units$name,
    recipe = list(fit = fit, query = query, found = columns)
  )
}

# One refit gives the noise closely unless the data are few, and then several are cheap.
noise_models <- function(fit, data) {
  resampled_models(fit, data, if (has_diffusion(fit)) 1 else clamp(affordable_refits(data, 5000), c(1, 5)))
}

find_speeds <- function(fit, data, query) {
  refits <- query[["refits"]]
  if (isTRUE(query$noise) && is.null(refits)) refits <- noise_models(fit, data)
  distances <- vapply(seq_along(data$times[-1L]), interval_distances, c(0, 0), fit, refits, data, query$units)
  spans <- diff(data$times)
  c(
    interval_ends(data, seq_along(spans), seq_along(spans) + 1L),
    list(distance = distances[1L, ], speed = distances[1L, ] / spans, noise = distances[2L, ] / spans)
  )
}

interval_ends <- function(data, starts, ends) {
  list(from = restore_times(data$times[starts], data$clock), to = restore_times(data$times[ends], data$clock))
}

# The root mean squared distance moved across interval `k`, and that between the fit's arrivals and those of `refits`.
# All follow the same random numbers, so that only their differences as models count.
interval_distances <- function(k, fit, refits, data, units) {
  start <- interval_starts(data, k)
  seed <- sample.int(.Machine$integer.max, 1L)
  arrive <- function(model) {
    with_simulation_seed(seed, carry_points(model, start$points, data$times[k], data$times[k + 1L]))[[1L]]
  }
  squared <- function(before, after, weights) {
    changes <- column_changes(before, after, fit$schema) / by_column(units$scale, before)
    sum(weighted_means(changes^2, weights)[units$moving])
  }
  arrived <- arrive(fit)
  # The distance is measured on rows that the fit saw, so its noise is measured on rows that the refit saw.
  noise <- function(refit) squared(arrived, arrive(refit), start$weights * start$rows %in% unlist(refit$data$rows))
  sqrt(c(squared(start$points, arrived, start$weights), mean(vapply(refits, noise, 1), na.rm = TRUE)))
}
