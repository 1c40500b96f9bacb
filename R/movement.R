#' How fast a distribution moves, and which variables drive it
#'
#' `transport_speed()` gives the distance that the population moves across each interval between snapshots, and that
#' distance per unit of time. `transport_drivers()` splits the movement among the variables.
#'
#' The distance is the root mean squared movement of the model's paths, which estimates the 2-Wasserstein distance. It
#' is in the units chosen by `scale` in [dppmm()]: by default, robust standard deviations pooled over the snapshots. Two
#' samples of an unchanging population are also some distance apart, which makes short intervals look fast. `noise`
#' estimates that part by fitting samples of the same sizes, drawn from the model at the start of the interval.
#'
#' Squares make much of a few extreme rows, so model a skewed variable on the log scale, or its tail will seem to drive
#' everything. A column that is constant, or that follows exactly from others, is not modelled and has no row among the
#' drivers.
#'
#' @param fit A fit from [dppmm()].
#' @param scale The unit: `TRUE` for standard deviations within snapshots, or `FALSE` for the data's own.
#' @return A data frame with `print()` and `plot()` methods. `from` and `to` are the ends of each interval.
#'
#'   `transport_speed()` has a row for each interval: the `distance`; the `speed`, per unit of time (per day for dates,
#'   per second for date-times); and the `noise`, the speed that sampling error alone would give.
#'
#'   `transport_drivers()` has a row for each `variable` in each interval, the largest share first: its `share` of the
#'   squared distance; the `shift` of its mean; and its root mean squared `movement`, which exceeds the shift when the
#'   spread or shape changes too. The last two are in the variable's own units.
#' @examples
#' set.seed(1)
#' fit <- dppmm(cbind(Solar.R, Wind, Temp) ~ Month, airquality)
#' transport_speed(fit)
#' plot(transport_speed(fit))
#'
#' drivers <- transport_drivers(fit)
#' subset(drivers, from == 5)
#' plot(drivers)
#' @export
transport_speed <- function(fit, scale = NULL) {
  fit <- open_path_model(fit)
  data <- snapshots_or_draws(fit)
  units <- movement_units(fit, data, scale)
  refits <- list(resampled_model(fit, data))
  distances <- vapply(seq_along(fit$times[-1L]), interval_distances, c(0, 0), fit, refits, data, units)
  new_finding(
    c(
      interval_ends(fit),
      list(distance = distances[1L, ], speed = distances[1L, ] / diff(fit$times), noise = distances[2L, ] / diff(fit$times))
    ),
    "speed", paste0("Distance moved in each interval, in ", units$name, ", and speed per ", time_unit(fit)),
    "noise: the speed that sampling error alone would give.", time_label = time_label(fit), time_unit = time_unit(fit),
    unit = units$name
  )
}

interval_ends <- function(fit, each = 1L) {
  ends <- list(from = fit$times[-length(fit$times)], to = fit$times[-1L])
  lapply(ends, function(times) restore_times(rep(times, each = each), fit$clock))
}

# What one of the fit's scaled units is worth in summary().
distance_unit <- function(fit) if (identical(fit$scale, "none")) c(fit$units$scale, 1)[1L] else 1

# The root mean squared distance moved across interval `k`, and that between the fit's arrivals and those of `refits`.
# All follow the same random numbers, so that only their differences as models count.
interval_distances <- function(k, fit, refits, data, units) {
  start <- interval_starts(data, k)
  seed <- sample.int(.Machine$integer.max, 1L)
  arrive <- function(model) {
    with_simulation_seed(seed, carry_points(model, start$points, fit$times[k], fit$times[k + 1L]))[[1L]]
  }
  squared <- function(before, after) {
    sum((weighted_means(column_changes(before, after, fit$schema)^2, start$weights) / units$scale^2)[units$moving])
  }
  arrived <- arrive(fit)
  sqrt(c(squared(start$points, arrived), mean(vapply(refits, function(refit) squared(arrived, arrive(refit)), 1))))
}

#' @rdname transport_speed
#' @export
transport_drivers <- function(fit, scale = NULL) {
  fit <- open_path_model(fit)
  data <- snapshots_or_draws(fit)
  units <- movement_units(fit, data, scale)
  moving <- units$moving
  if (length(moving) == 0L) stop_mongeflow("size", "every column is constant, so nothing moves.")
  parts <- lapply(seq_along(fit$times[-1L]), function(k) {
    start <- interval_starts(data, k)
    arrived <- carry_points(fit, start$points, fit$times[k], fit$times[k + 1L])[[1L]]
    changes <- column_changes(start$points, arrived, fit$schema)
    shift <- replace(weighted_means(changes, start$weights), is_nominal(fit$schema), NA)[moving]
    movement <- sqrt(weighted_means(changes^2, start$weights))[moving]
    squares <- (movement / units$scale[moving])^2
    cbind(moving, squares / max(sum(squares), .Machine$double.xmin), shift, movement)[order(-squares), , drop = FALSE]
  })
  parts <- do.call(rbind, parts)
  new_finding(
    c(
      interval_ends(fit, length(moving)), list(variable = fit$schema$names[parts[, 1L]]),
      matrix_columns(parts[, -1L, drop = FALSE], c("share", "shift", "movement"))
    ),
    "drivers", paste("Each variable's share of the movement in each interval, in", units$name),
    "shift: the change in its mean. movement: the root mean squared change along paths.", time_label = time_label(fit)
  )
}

#' @rdname transport_speed
#' @param x A result of one of these functions. The drivers' plot names the seven largest, and pools the rest.
#' @param ... Arguments for [plot.default()], such as `main` or `ylim`.
#' @export
plot.mongeflow_speed <- function(x, ...) {
  check_finding(x, c("from", "to", "speed", "noise"))
  label <- paste(c("Distance per", c(attr(x, "time_unit"), "unit of time")[1L]), collapse = " ")
  open_finding_plot(x, c(x$from, x$to), range(0, x$speed, x$noise), list(ylab = label), list(...))
  from <- as.double(x$from)
  to <- as.double(x$to)
  graphics::rect(from, 0, to, x$speed, col = fan_colours[["inner"]], border = if (nrow(x) <= 50L) "white" else NA)
  graphics::segments(from, x$noise, to, x$noise, lty = 2, lwd = 1.5)
  draw_key(
    c("Speed", "Sampling noise"), col = c(fan_colours[["inner"]], "black"), pch = c(15, NA), pt.cex = 2, lty = c(0, 2)
  )
  invisible(x)
}

#' @rdname transport_speed
#' @export
plot.mongeflow_drivers <- function(x, ...) {
  check_finding(x, c("from", "to", "variable", "share"))
  totals <- sort(tapply(x$share, x$variable, sum), decreasing = TRUE)
  named <- utils::head(names(totals), if (length(totals) > 8L) 7L else 8L)
  labels <- c(named, if (length(totals) > 8L) "Others")
  colours <- group_colours(length(labels))
  starts <- unique(as.double(x$from))
  ends <- as.double(x$to)[match(starts, as.double(x$from))]
  cells <- list(factor(match(x$variable, named, 8L), seq_along(labels)), match(as.double(x$from), starts))
  shares <- tapply(x$share, cells, sum, default = 0)
  tops <- lower.tri(diag(length(labels)), diag = TRUE) %*% shares
  open_finding_plot(x, c(x$from, x$to), 0:1, list(ylab = "Share of squared distance"), list(...))
  graphics::rect(
    starts[col(tops)], tops - shares, ends[col(tops)], tops, col = colours,
    border = if (length(starts) <= 50L) "white" else NA
  )
  draw_key(labels, col = colours, pch = 15, pt.cex = 1.8)
  invisible(x)
}
