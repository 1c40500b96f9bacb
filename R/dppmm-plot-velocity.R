# The velocity field of a dppmm() fit, for plot.dppmm().

# The means of `values` in the cells of a grid over `limits`, for the cells that hold enough `points`.
cell_means <- function(values, points, limits, cells) {
  widths <- pmax(diff(limits) / cells, .Machine$double.xmin)
  index <- floor((points - by_column(limits[1L, ], points)) / by_column(widths, points))
  inside <- rowSums(index < 0 | index > cells) == 0L
  cell <- drop(index %*% (cells + 1)^(seq_len(ncol(index)) - 1L))
  sums <- rowsum(cbind(1, values)[inside, , drop = FALSE], cell[inside])
  enough <- sums[, 1L] >= 5
  sums[enough, -1L, drop = FALSE] / sums[enough, 1L]
}

plot_velocity <- function(scene, extras) {
  fit <- scene$fit
  times <- panel_times(scene, fit$times, 6L)
  positions <- scene_draws(scene, 4000L, times)
  states <- Map(cbind, positions, scene_draws(scene, 4000L, times, velocity = TRUE))
  draw <- if (length(scene$view$labels) == 1L) plot_velocity_curves else plot_velocity_fields
  draw(scene, times, positions, states, extras)
}

plot_velocity_curves <- function(scene, times, positions, states, extras) {
  curves <- Map(function(at, state) cell_means(state, at, view_limits(list(at)), 30L), positions, states)
  limits <- apply(do.call(rbind, curves), 2L, range)
  labels <- list(xlab = scene$view$labels, ylab = paste("Change per", time_unit(scene$fit)))
  open_plot(limits[, 1L], range(limits[, 2L], 0), labels, extras)
  graphics::abline(h = 0, col = "grey70")
  colours <- time_colours(times, scene$fit$times)
  for (k in seq_along(times)) graphics::lines(curves[[k]], type = "o", pch = 16, cex = 0.5, lwd = 2, col = colours[k])
  draw_time_key(scene$fit)
}

# The time that each panel's arrows span: nine in ten are about a cell long or less. Shared axes share a span.
arrow_spans <- function(fields, limits, cells, longest) {
  pace <- function(field, ends) {
    stats::quantile(sqrt(colSums((t(field[, 3:4, drop = FALSE]) / drop(diff(ends)))^2, na.rm = TRUE)), 0.9)
  }
  paces <- unlist(Map(pace, fields, limits))
  if (length(unique(limits)) == 1L) paces[] <- max(paces)
  signif(pmin(1.2 / (cells * paces), longest), 1L)
}

plot_velocity_fields <- function(scene, times, positions, states, extras) {
  fit <- scene$fit
  limits <- panel_limits(lapply(positions, list))
  cells <- if (length(times) == 1L) 20L else 12L
  fields <- Map(cell_means, states, positions, limits, cells)
  spans <- arrow_spans(fields, limits, cells, diff(range(fit$times)))
  stated <- format_times(spans, list(kind = "numeric"))
  shared <- all(spans == spans[1L])
  titles <- paste0(panel_titles(fit, times), if (!shared) paste0(" (", stated, ")"))
  draw <- function(k, extras) {
    open_view(limits[[k]], scene$view, list(main = titles[k]), extras)
    draw_cloud(utils::head(positions[[k]], 1500L), "grey75")
    from <- fields[[k]][, 1:2, drop = FALSE]
    draw_arrows(from, from + spans[k] * fields[[k]][, 3:4, drop = FALSE], col = fan_colours[["median"]], lwd = 1.3)
  }
  key <- paste("Arrows span", if (shared) stated[1L] else "the bracketed", time_unit(fit, !shared || spans[1L] != 1))
  draw_panels(length(times), draw, function() draw_key(key), extras)
}
