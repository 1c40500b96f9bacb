#' Plot the data and the model through time
#'
#' @details
#' * `"overview"` shows the data beside draws and paths from the model, coloured by time, above a fan for each column.
#' * `"snapshots"` sets the data against as many draws, with a panel for each time.
#' * `"paths"` follows individuals drawn from the model, coloured by time, over the data in grey.
#' * `"velocity"` shows the mean velocity of the draws in each cell of a grid, with a panel for each time. The key
#'   says how much time the arrows span. For one column, it is the velocity against the position.
#' * `"fan"` shows the median and the central 50% and 90% of the distribution, with the data's own at each snapshot.
#'   These bands are the spread of the population; for uncertainty, see [confint()][confint.dppmm].
#' * `"trace"` shows the estimate of the 2-Wasserstein distance across each interval after each step of the fit, in the
#'   units of `moved` in [summary()][summary.dppmm].
#'
#' Large snapshots are thinned, in proportion to any weights. Axes leave out a few far values; `xlim` and `ylim` bring
#' them back. A fit without its data shows the model alone. Plots leave the random number stream as it was.
#'
#' @param x A fit from [dppmm()].
#' @param type A string: the picture to draw.
#' @param columns One or two names or numbers of columns, by default the first two. `"PC1"`, `"PC2"` and so on are the
#'   principal components of the standardised columns. A fan takes up to 16, by default the first six.
#' @param times For `"snapshots"` and `"velocity"`, up to 16 times to show. The default is up to 12 snapshots, or the
#'   middles of up to 6 intervals. The other pictures span the range of `times`.
#' @param paths The number of paths to draw, a whole number.
#' @param ... Arguments for [plot.default()], such as `main`, `xlim` or `asp`.
#' @return `x`, invisibly.
#' @examples
#' set.seed(1)
#' fit <- dppmm(. ~ time, simulate_sde("van_der_pol", n = 500))
#' plot(fit)
#' plot(fit, "snapshots", times = c(1.2, 3, 3.3, 6))
#' plot(fit, "paths")
#'
#' air <- dppmm(cbind(Ozone, Solar.R, Wind, Temp) ~ Month, airquality, subset = Month != 6)
#' plot(air, "fan")
#' plot(air, "velocity", columns = c("PC1", "PC2"))
#' @export
plot.dppmm <- function(x, type = c("overview", "snapshots", "paths", "velocity", "fan", "trace"), columns = NULL,
                       times = NULL, paths = 60, ...) {
  x <- open_path_model(x)
  type <- check_choice(type)
  paths <- check_count(paths, max = 1e4)
  extras <- list(...)
  if (!is.null(times)) times <- sort(unique(read_times(times, x$clock, x$times)))
  scene <- if (type == "fan") new_scene(x, columns, times, 16L, 6L) else new_scene(x, columns, times)
  switch(type,
    overview = plot_overview(scene, paths, extras),
    snapshots = plot_snapshots(scene, extras),
    paths = draw_paths(scene, paths, extras),
    velocity = plot_velocity(scene, extras),
    fan = plot_fans(scene, extras),
    trace = plot_traces(x, seq_along(x$times)[-1L], time_colours(x$times[-1L], x$times), extras)
  )
  if (type %in% c("paths", "trace")) draw_time_key(x)
  invisible(x)
}

# What the pictures of a fit share -> list(fit, view, data (or NULL), times (or NULL), span, knots: those in the span).
new_scene <- function(fit, columns, times, most = 2L, usual = most) {
  data <- if (!is.null(fit[["data"]])) training_snapshots(fit)
  each <- ceiling(2e4 / length(fit$times))
  reference <- function() {
    if (is.null(data)) return(draw_snapshots(fit, each, fit$times, seed = 1))
    lapply(seq_along(fit$times), function(k) thin_rows(data$points[[k]], each, data$weights[[k]]))
  }
  view <- plot_view(columns, fit$schema$names, do.call(rbind, reference()), most, usual)
  span <- range(if (length(times) > 1L) times else fit$times)
  knots <- which(fit$times >= span[1L] & fit$times <= span[2L])
  list(fit = fit, view = view, data = data, times = times, span = span, knots = knots)
}

affordable_draws <- function(fit, wanted, times) {
  max(500L, length(times), min(wanted, 2e7 %/% (length(times) * length(fit$schema$names))))
}

# A matrix for each time, on the axes of the view. Individuals are drawn in batches, so that all their columns are never
# held at once, and the same `count` and `times` give the same ones.
scene_draws <- function(scene, count, times, velocity = FALSE) {
  fit <- scene$fit
  view <- scene$view
  if (velocity) view$centre[] <- 0
  each <- max(2e6 %/% (length(times) * length(fit$schema$names)), 32)
  batch <- function(size) {
    drawn <- draw_points(fit, size, times)
    lapply(if (velocity) Map(velocity_at, list(fit), drawn, times) else drawn, view_points, view)
  }
  batches <- with_simulation_seed(1, lapply(diff(unique(c(seq(0, count, each), count))), batch))
  do.call(Map, c(rbind, batches))
}

# At most `most` rows of each of the snapshots `knots`; none without data.
scene_rows <- function(scene, knots, most) {
  if (is.null(scene$data)) return(list())
  lapply(knots, function(k) view_points(thin_rows(scene$data$points[[k]], most, scene$data$weights[[k]]), scene$view))
}

scene_grid <- function(scene, count) {
  time_grid(unique(c(scene$span[1L], scene$fit$times[scene$knots], scene$span[2L])), count)
}

open_time_plot <- function(scene, limits, label, extras) {
  open_plot(
    restore_times(scene$span, scene$fit$clock), limits, list(xlab = time_label(scene$fit), ylab = label), extras
  )
}

# The times that get a panel each.
panel_times <- function(scene, usual, most) {
  if (length(scene$times) > 16L) {
    stop_mongeflow("limit", "`times` holds ", length(scene$times), " times; a page takes 16.")
  }
  if (is.null(scene$times)) usual[evenly_spaced(length(usual), most)] else scene$times
}

panel_titles <- function(fit, times) paste(time_label(fit), short_times(times, fit$clock))

# Panels share their axes, unless that would shrink most of their samples to specks.
panel_limits <- function(samples) {
  own <- lapply(samples, view_limits)
  shared <- apply(do.call(rbind, own), 2L, range)
  filled <- vapply(own, function(limits) min(diff(limits) / diff(shared), 1, na.rm = TRUE), 1)
  if (stats::median(filled) < 1 / 3) own else rep(list(shared), length(own))
}

plot_overview <- function(scene, paths, extras) {
  if (length(scene$view$labels) == 1L) return(plot_fans(scene, extras))
  fit <- scene$fit
  times <- scene_grid(scene, 30L)
  rows <- scene_rows(scene, scene$knots, ceiling(6000 / length(scene$knots)))
  # Other individuals at each time, or their paths would show as streaks.
  count <- affordable_draws(fit, 6000L, times)
  turn <- seq_len(count) %% length(times) + 1L
  drawn <- Map(
    function(points, k) points[turn == k, , drop = FALSE], scene_draws(scene, count, times), seq_along(times)
  )
  limits <- view_limits(c(rows, drawn))
  fans <- fan_quantiles(scene)
  panels <- c(if (length(rows) > 0L) "data", "model", if (length(rows) == 0L) "paths", "first", "second")
  draw <- function(k, extras) {
    fan <- match(panels[k], c("first", "second"))
    general <- extras[!names(extras) %in% c("xlim", "ylim", "xlab", "ylab", "asp", "log")]
    if (!is.na(fan)) return(draw_fan(scene, fans, fan, general, "Median, central 50% and 90%"))
    if (panels[k] == "paths") return(draw_paths(scene, paths, c(extras, main = "Paths")))
    open_view(limits, scene$view, list(main = if (panels[k] == "data") "Data" else "Model"), extras)
    if (panels[k] == "data") return(draw_clouds(rows, time_colours(fit$times[scene$knots], fit$times)))
    draw_clouds(drawn, time_colours(times, fit$times))
    tracks <- scene_draws(scene, ceiling(paths / 5), scene_grid(scene, 100L))
    graphics::matlines(
      track_column(tracks, 1L), track_column(tracks, 2L), lty = 1, lwd = 0.6, col = translucent("black", 0.6)
    )
  }
  draw_panels(4L, draw, function() draw_time_key(fit), extras)
}

plot_snapshots <- function(scene, extras) {
  fit <- scene$fit
  times <- panel_times(scene, fit$times, 12L)
  flat <- length(scene$view$labels) == 1L
  most <- if (flat) 2e4 else 1500L
  samples <- Map(function(drawn, knot) {
    rows <- if (!is.na(knot)) scene_rows(scene, knot, most)
    c(list(if (length(rows) == 0L || flat) drawn else utils::head(drawn, max(nrow(rows[[1L]]), 200L))), rows)
  }, scene_draws(scene, most, times), match(times, fit$times))
  limits <- panel_limits(samples)
  titles <- panel_titles(fit, times)
  colours <- group_colours(2L)[2:1]
  draw <- function(k, extras) {
    title <- list(main = titles[k])
    if (flat) {
      return(draw_densities(samples[[k]], colours, scene$view$labels, c(title, list(xlim = limits[[k]])), extras))
    }
    open_view(limits[[k]], scene$view, title, extras)
    draw_clouds(samples[[k]], colours[seq_along(samples[[k]])])
  }
  shown <- rev(seq_len(max(lengths(samples))))
  draw_panels(
    length(times), draw, function() draw_key(c("Model", "Data")[shown], col = colours[shown], pch = 16), extras
  )
}

# A matrix with a row for each time and a column for each path.
track_column <- function(tracks, j) do.call(rbind, lapply(tracks, function(points) points[, j]))

draw_paths <- function(scene, paths, extras) {
  fit <- scene$fit
  times <- scene_grid(scene, 100L)
  tracks <- scene_draws(scene, paths, times)
  rows <- scene_rows(scene, scene$knots, ceiling(5000 / length(scene$knots)))
  limits <- view_limits(c(rows, tracks))
  if (ncol(limits) == 1L) {
    open_time_plot(scene, limits[, 1L], scene$view$labels, extras)
    tracks <- Map(cbind, times, tracks)
    rows <- Map(cbind, fit$times[scene$knots][seq_along(rows)], rows)
  } else {
    open_view(limits, scene$view, list(), extras)
  }
  if (length(rows) > 0L) draw_clouds(rows, rep("grey70", length(rows)))
  across <- track_column(tracks, 1L)
  up <- track_column(tracks, 2L)
  last <- length(times)
  graphics::segments(across[-last, ], up[-last, ], across[-1L, ], up[-1L, ], col = time_colours(times[-1L], fit$times))
  graphics::points(tracks[[last]], pch = 16, cex = 0.6, col = time_colours(times[last], fit$times))
}

fan_levels <- c(0.05, 0.25, 0.5, 0.75, 0.95)

# -> list(times, model, data), the last two as arrays of level x column x time.
fan_quantiles <- function(scene) {
  quantiles <- function(samples) {
    shape <- matrix(0, length(fan_levels), length(scene$view$labels))
    vapply(samples, function(points) apply(points, 2L, weighted_quantiles, fan_levels), shape)
  }
  times <- scene_grid(scene, 60L)
  count <- affordable_draws(scene$fit, 4000L, times)
  list(
    times = times, model = quantiles(scene_draws(scene, count, times)),
    data = quantiles(scene_rows(scene, scene$knots, 2e4))
  )
}

fan_colours <- c(outer = "#CFE3F1", inner = "#8FBFDF", median = "#0072B2")

draw_fan <- function(scene, fans, j, extras, title = NULL) {
  model <- fans$model[, j, ]
  open_time_plot(scene, range(model, fans$data[, j, ]), scene$view$labels[j], c(extras, main = title))
  draw_band(fans$times, model[1L, ], model[5L, ], fan_colours[["outer"]])
  draw_band(fans$times, model[2L, ], model[4L, ], fan_colours[["inner"]])
  graphics::lines(fans$times, model[3L, ], col = fan_colours[["median"]], lwd = 2)
  if (length(fans$data) == 0L) return(invisible())
  graphics::points(rep(scene$fit$times[scene$knots], each = 5L), fans$data[, j, ], pch = c(1, 1, 16, 1, 1), cex = 0.6)
}

plot_fans <- function(scene, extras) {
  fans <- fan_quantiles(scene)
  key <- function() {
    shown <- seq_len(3L + (length(fans$data) > 0L))
    labels <- c("Central 90%", "Central 50%", "Median", "Data's quantiles")[shown]
    draw_key(
      labels, col = c(fan_colours, "black"), pch = c(15, 15, NA, 1), pt.cex = c(2, 2, 1, 0.8), lty = c(0, 0, 1, 0),
      lwd = c(1, 1, 2, 1)
    )
  }
  draw_panels(
    length(scene$view$labels), function(j, extras) draw_fan(scene, fans, j, extras), key, extras, headed = FALSE
  )
}
