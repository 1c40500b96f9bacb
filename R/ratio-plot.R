#' Plot a density ratio
#'
#' `"surface"` shows the log ratio over one or two columns, with the others held at their medians or commonest levels.
#' Blue marks where the denominator is denser and red where the numerator is. The rows of both samples are drawn over
#' it, and it is left blank where neither has any. A category gives a point, or a curve, for each level.
#'
#' `"loss"` shows the networks' training and held-out losses, and marks the update that was kept.
#'
#' @param x A fit from [density_ratio()].
#' @param type `"surface"` or `"loss"`.
#' @param columns One or two names or numbers of columns, by default the first two that are not categories.
#' @param ... Arguments for [plot.default()], such as `main` or `xlim`.
#' @return `x`, invisibly.
#' @examples
#' set.seed(1)
#' normal <- matrix(rnorm(1000, sd = 2), ncol = 2)
#' circles <- sample_shape(500, "circles")
#' fit <- density_ratio(circles, normal, control = ratio_control(max_updates = 300))
#' plot(fit)
#' plot(fit, "loss")
#' @export
plot.density_ratio <- function(x, type = c("surface", "loss"), columns = NULL, ...) {
  fit <- open_ratio(x, c("history", "updates"))
  if (check_choice(type) == "loss") plot_ratio_loss(fit, list(...)) else plot_ratio_surface(fit, columns, list(...))
  invisible(x)
}

# A row for each of `scores`: that score in every number, and the commonest level of every category.
typical_rows <- function(fit, scores) {
  features <- fit$features
  rows <- matrix(0, length(scores), length(fit$schema$names))
  rows[, features$scored] <- from_scores(matrix(scores, length(scores), length(features$scored)), features$margins)
  categories <- category_columns(fit$schema)
  rows[, categories] <- by_column(features$indicators$value[match(categories, features$indicators$column)], rows)
  rows
}

plot_ratio_surface <- function(fit, columns, extras) {
  names <- fit$schema$names
  is_category <- seq_along(names) %in% category_columns(fit$schema)
  if (is.null(columns)) columns <- utils::head(which(!is_category | all(is_category)), 2L)
  view <- slice_view(columns, names)
  columns <- plot_columns(columns, names)
  samples <- lapply(names(fit[["data"]]), function(side) {
    sample <- kept_sample(fit, side)
    thin_rows(sample$points, 2000L, sample$weights)
  })
  reference <- if (length(samples) > 0L) samples else list(typical_rows(fit, c(-3, 0, 3)))
  centre <- ifelse(is_category, typical_rows(fit, 0), apply(do.call(rbind, reference), 2L, stats::median))
  field <- function(points) evaluate_ratio(fit, points)$log_ratio
  if (any(is_category[columns])) {
    columns <- columns[order(is_category[columns])]
    return(draw_level_ratios(field, centre, columns, fit$schema, view_limits(reference)[, columns[1L]], extras))
  }
  samples <- stats::setNames(lapply(samples, view_points, view), c("Denominator", "Numerator")[seq_along(samples)])
  draw_slice(field, centre, view, view_limits(lapply(reference, view_points, view)), "Log ratio", extras, samples)
}

# The `field` along the first of `columns`, for each level of the second.
draw_level_ratios <- function(field, centre, columns, schema, limits, extras) {
  levels <- schema$levels[columns]
  if (any(lengths(levels) > c(50L, 12L)[seq_along(levels)])) {
    stop_mongeflow("limit", "a plot takes 50 levels along its axis, and 12 in its key. Choose other `columns`.")
  }
  axes <- lapply(levels, function(own) if (is.null(own)) slice_axis(limits) else seq_along(own))
  values <- matrix(field_on_grid(field, centre, columns, axes), length(axes[[1L]]))
  discrete <- !is.null(levels[[1L]])
  labels <- list(xlab = schema$names[columns[1L]], ylab = "Log ratio", xaxt = if (discrete) "n" else "s")
  open_plot(range(axes[[1L]]) + c(-0.5, 0.5) * discrete, range(values, 0), labels, extras)
  if (discrete) graphics::axis(1L, axes[[1L]], as.character(levels[[1L]]))
  graphics::abline(h = 0, col = "grey60", lty = 2)
  colours <- group_colours(ncol(values))
  graphics::matlines(axes[[1L]], values, type = if (discrete) "p" else "l", pch = 16, col = colours, lty = 1, lwd = 2)
  if (length(columns) == 2L) draw_key(as.character(levels[[2L]]), fill = colours)
}

plot_ratio_loss <- function(fit, extras) {
  losses <- as.matrix(fit$history[c("training", "held_out")])
  open_plot(range(fit$history$updates), range(losses, finite = TRUE), list(xlab = "Updates", ylab = "Loss"), extras)
  graphics::abline(v = fit$updates, col = "grey60", lty = 2)
  graphics::matlines(fit$history$updates, losses, type = "o", pch = 20, col = group_colours(2L), lty = 1, lwd = 2)
  draw_key(c("Training", "Held out"), col = group_colours(2L), lwd = 2)
}

# A view of whole columns, since the others must be held still.
slice_view <- function(columns, names) {
  plot_view(columns, names, stop_mongeflow("argument", "a surface needs `columns` of the data, not components."))
}

slice_axis <- function(limits) {
  margin <- if (limits[1L] < limits[2L]) 0 else max(abs(limits[1L]) / 100, 1)
  seq(limits[1L] - margin, limits[2L] + margin, length.out = 101L)
}

field_on_grid <- function(field, centre, columns, axes) {
  grid <- as.matrix(expand.grid(axes))
  points <- matrix(centre, nrow(grid), length(centre), byrow = TRUE)
  points[, columns] <- grid
  field(points)
}

# Which cells of the grid have a row within about a twentieth of its width, or a step of a coarser column's values.
near_rows <- function(points, axes) {
  nearness <- lapply(1:2, function(j) {
    values <- sort(unique(points[, j]))
    width <- max(diff(range(axes[[j]])) / 30, stats::median(diff(values)) / 2, na.rm = TRUE)
    exp(-outer(axes[[j]], points[, j], "-")^2 / (2 * width^2))
  })
  tcrossprod(nearness[[1L]], nearness[[2L]]) > 0.3
}

# Draws `field`, a function of points, over the columns of `view`, with the other columns at `centre`. `samples` is a
# named list of no or two matrices of those columns: where the field is low, and where it is high.
draw_slice <- function(field, centre, view, limits, label, extras, samples = list()) {
  axes <- lapply(seq_along(view$labels), function(j) slice_axis(limits[, j]))
  values <- field_on_grid(field, centre, max.col(t(view$loadings), "first"), axes)
  colours <- grDevices::hcl.colors(41L, "Blue-Red 2")
  inks <- c("#023FA5", "#8E063B")
  if (length(axes) == 1L) {
    open_plot(range(axes), range(values, 0), list(xlab = view$labels, ylab = label), extras)
    graphics::abline(h = 0, col = "grey60", lty = 2)
    graphics::lines(axes[[1L]], values, lwd = 2)
    for (k in seq_along(samples)) {
      graphics::rug(samples[[k]], side = 2L * k - 1L, col = translucent(inks[k], 0.3), quiet = TRUE)
    }
    return(if (length(samples) > 0L) draw_key(names(samples), col = inks, pch = "|"))
  }
  if (length(samples) > 0L) values[!near_rows(do.call(rbind, samples), axes)] <- NA
  # The outskirts hold the most extreme values, and should not use up the colours.
  top <- clamp(stats::quantile(c(abs(values), 0), 0.9, names = FALSE, na.rm = TRUE), c(0.5, 3))
  open_view(vapply(axes, range, numeric(2L)), view, list(xaxs = "i", yaxs = "i"), extras)
  heights <- matrix(clamp(values, c(-top, top)), length(axes[[1L]]))
  graphics::image(axes[[1L]], axes[[2L]], heights, zlim = c(-top, top), col = colours, add = TRUE)
  if (length(samples) > 0L) draw_clouds(lapply(samples, thin_rows, 600L), inks)
  graphics::box()
  shown <- seq_len(3L + length(samples))
  draw_key(
    c(paste(label, signif(-top, 2L)), "0", signif(top, 2L), names(samples)),
    col = c(colours[c(1L, 21L, 41L)], inks)[shown], pch = c(15, 15, 15, 16, 16)[shown], pt.cex = c(2, 2, 2, 1, 1)[shown]
  )
}
