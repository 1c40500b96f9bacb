#' @rdname confint.dppmm
#' @param x A result of `confint()`. The plot has a panel for each of up to 16 terms, or with `probs` for each column.
#' @export
plot.mongeflow_intervals <- function(x, ...) {
  check_finding(x, c(".time", "term", "estimate", "lower", "upper"))
  known <- attr(x, "panels")
  panel <- if (is.null(known)) x$term else known$panel[match(x$term, known$term)]
  curve <- if (is.null(known)) rep("", nrow(x)) else known$curve[match(x$term, known$term)]
  panels <- unique(panel)
  if (length(panels) > 16L) {
    stop_mongeflow("limit", "there are ", length(panels), " terms; a page takes 16. Plot a subset of the rows.")
  }
  curves <- unique(curve)
  colours <- group_colours(length(curves))
  draw <- function(k, extras) {
    mine <- panel == panels[k]
    values <- Filter(is.finite, c(x$estimate[mine], x$lower[mine], x$upper[mine]))
    open_finding_plot(x, x$.time, if (length(values) > 0L) range(values) else 0:1, list(ylab = panels[k]), extras)
    draw_data_ends(attr(x, "span"), x$.time)
    for (j in seq_along(curves)) draw_interval_band(x[mine & curve == curves[j], ], colours[j])
  }
  key <- function() {
    if (is.null(known)) return(draw_key(c(attr(x, "heading"), "Bootstrap intervals")[1L]))
    draw_key(paste(curves, "quantile"), col = colours, lwd = 2)
  }
  draw_panels(length(panels), draw, key, list(...), headed = FALSE)
  invisible(x)
}

# With few times, bars mark where the intervals were found; the band only joins them.
draw_interval_band <- function(rows, colour) {
  rows <- rows[order(rows$.time), ]
  at <- as.double(rows$.time)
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
