#' @rdname confint.dppmm
#' @param x A result of `confint()`. The plot has a panel for each of up to 16 terms, or with `probs` for each column.
#' @export
plot.mongeflow_intervals <- function(x, ...) {
  check_finding(x, c(".time", "term", "estimate", "lower", "upper"))
  if (!is.null(x[[".result"]])) return(plot_stacked(x, ...))
  known <- attr(x, "panels")
  panel <- if (is.null(known)) x$term else known$panel[match(x$term, known$term)]
  curve <- if (is.null(known)) rep("", nrow(x)) else known$curve[match(x$term, known$term)]
  panels <- interval_panels(panel)
  curves <- unique(curve)
  colours <- group_colours(length(curves))
  draw <- function(k, extras) {
    mine <- panel == panels[k]
    open_finding_plot(x, x$.time, interval_range(x[mine, ]), list(ylab = panels[k]), extras)
    draw_data_ends(attr(x, "span"), x$.time)
    for (j in seq_along(curves)) draw_interval_band(x[mine & curve == curves[j], ], ".time", colours[j])
  }
  key <- function() {
    if (is.null(known)) return(draw_key(c(attr(x, "heading"), "Bootstrap intervals")[1L]))
    draw_key(paste(curves, "quantile"), col = colours, lwd = 2)
  }
  draw_panels(length(panels), draw, key, list(...), headed = FALSE)
  invisible(x)
}

# With few times, bars mark where the intervals were found; the band only joins them.
draw_interval_band <- function(rows, along, colour) {
  rows <- rows[order(rows[[along]]), ]
  at <- as.double(rows[[along]])
  draw_band(at, rows$lower, rows$upper, translucent(colour, 0.25))
  graphics::lines(at, rows$estimate, col = colour, lwd = 2)
  if (length(at) > 12L) return(invisible())
  graphics::segments(at, rows$lower, at, rows$upper, col = colour)
  graphics::points(at, rows$estimate, pch = 16, cex = 0.7, col = colour)
}

# Dotted lines where the intervals reach past the data.
draw_data_ends <- function(span, times) {
  times <- as.double(times)
  graphics::abline(v = span[c(min(times) < span[1L], max(times) > span[2L])], lty = 3, col = "grey45")
}

#' @rdname confint.ppmm
#' @param x A result of `confint()`. The plot shows a decomposition's last three parts: across the quantiles with
#'   `probs`, and otherwise in a panel for each term. Its `...` are arguments for [plot.default()].
#' @export
plot.mongeflow_counterfactual <- function(x, ...) {
  check_finding(x, c("part", "term", "estimate", "lower", "upper"))
  if (!is.null(x[[".result"]])) return(plot_stacked(x, ...))
  gaps <- !x$part %in% c(sample_parts, "model")
  rows <- if (any(gaps)) x[gaps, ] else x
  known <- attr(x, "panels")
  panel <- if (is.null(known)) rows$term else known$panel[match(rows$term, known$term)]
  parts <- unique(as.character(rows$part))
  colours <- replace(group_colours(length(parts)), parts == "total", "grey30")
  across <- length(unique(known$prob)) > 1L
  rows$at <- if (across) known$prob[match(rows$term, known$term)] else match(rows$part, parts)
  panels <- interval_panels(panel)
  draw <- function(k, extras) {
    mine <- rows[panel == panels[k], ]
    defaults <- if (across) list(xlab = "Quantile") else list(xlab = "", xaxt = "n", xlim = c(0, length(parts)) + 0.5)
    defaults$ylab <- paste0(if (any(gaps)) "Gap in ", panels[k])
    limits <- range(interval_range(mine), if (any(gaps)) 0)
    open_plot(range(mine$at), limits, defaults, extras)
    if (!across) graphics::axis(1L, seq_along(parts), parts)
    if (any(gaps)) graphics::abline(h = 0, col = "grey70")
    for (j in seq_along(parts)) draw_interval_band(mine[mine$part == parts[j], ], "at", colours[j])
  }
  key <- function() if (across) draw_key(parts, col = colours, lwd = 2) else draw_key(attr(x, "heading"))
  draw_panels(length(panels), draw, key, list(...), headed = FALSE)
  invisible(x)
}

# Results that rbind() has stacked get a page each.
plot_stacked <- function(x, ...) {
  results <- stacked_results(x)
  for (name in names(results)) do.call(plot, c(list(results[[name]]), utils::modifyList(list(main = name), list(...))))
  invisible(x)
}

interval_panels <- function(panel) {
  check_panels(length(unique(panel)), "Plot a subset of the rows.")
  unique(panel)
}

interval_range <- function(rows) {
  values <- Filter(is.finite, c(rows$estimate, rows$lower, rows$upper))
  if (length(values) > 0L) range(values) else 0:1
}
