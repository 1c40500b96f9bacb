# Spline flows of older formats. Their standardiser was list(unit, centre, spread, course, roots, tails), with a row a
# snapshot: a straight margin, and for heavy-tailed columns a squash before it. The squash was blended between snapshots
# by its parameters, which no blend of margins repeats, so an upgraded track has a class that still applies it.

#' @export
from_format_2.spline_flow <- function(fit) {
  if (!isTRUE(fit[["free_columns"]] > 0L)) return(fit)
  old <- check_fit(fit, "standardiser")$standardiser
  count <- length(fit$times)
  cols <- fit$free_columns
  if (!is.list(old) || !is_finite_numbers(old[["unit"]], cols)) stop_damaged("standardiser")
  roots <- old[["roots"]] %||% rep(list(diag(cols)), count)
  sound <- all(vapply(old[c("centre", "spread", "course")], is_table_of, NA, count, cols)) &&
    all(vapply(roots, is_table_of, NA, cols, cols))
  if (!sound) stop_damaged("standardiser")
  # Each root was t(axes) times a symmetric one.
  polar <- svd(roots[[1L]])
  axes <- tcrossprod(polar$v, polar$u)
  fit$whitening <- list(axes = axes, roots = lapply(roots, function(root) axes %*% root))
  fit$track <- structure(straight_track(old, old$unit, old$course), class = "squashed_track")
  tails <- old[["tails"]]
  if (!is.null(tails)) {
    frame <- straight_track(tails, old$unit[tails$columns], old$course[, tails$columns, drop = FALSE])
    limits <- if (is.null(tails[["limits"]])) rep(Inf, length(tails$columns)) else tails$limits
    fit$track$squash <- list(columns = tails$columns, frame = frame, strength = tails$strength, limits = limits)
  }
  fit$standardiser <- NULL
  fit
}

straight_track <- function(old, unit, course) {
  margins_of <- function(k) unname(Map(normal_margin, unit * old$centre[k, ], unit * old$spread[k, ]))
  margins <- lapply(seq_len(nrow(course)), margins_of)
  units <- by_column(unit, course)
  list(margins = margins, centres = old$centre * units, course = course * units, unit = unit)
}

# In the units of its frame, the squash is the identity within 2 of the centre, an inverse sinh as far as `limits`
# beyond, and then straight. `bend` takes the scaled excess over 2, and the limit in the same units.
apply_squash <- function(squash, values, stretch, bend) {
  if (is.null(squash)) return(list(points = values, log_jacobian = 0))
  heavy <- values[, squash$columns, drop = FALSE]
  u <- track_scores.default(squash$frame, heavy, list(continuous = TRUE), stretch)$points
  share <- rep_len(stretch$share, nrow(u))
  strength <- cbind(1 - share, share) %*% squash$strength[c(stretch$before, stretch$after), , drop = FALSE]
  excess <- strength * pmax(abs(u) - 2, 0)
  limit <- strength * by_column(squash$limits, u)
  bent <- clamp(u, c(-2, 2)) + sign(u) * bend(excess, limit) / strength
  values[, squash$columns] <- track_values.default(squash$frame, bent, stretch)
  list(points = values, log_jacobian = -rowSums(log1p(pmin(excess, limit)^2)) / 2)
}

#' @export
track_values.squashed_track <- function(track, scores, stretch) {
  apply_squash(track[["squash"]], NextMethod(), stretch, function(excess, limit) {
    curved <- pmin(excess, asinh(limit))
    sinh(curved) + (excess - curved) * cosh(curved)
  })$points
}

# A tied value had the density at the middle of its cell, times how much more thinly than evenly it was spread there.
#' @export
track_scores.squashed_track <- function(track, points, support, stretch) {
  values <- to_continuous(points, support, "centre", stretch$snapshot)
  log_jacobian <- support_log_jacobian(points, support, stretch$snapshot)
  facts <- if (!check_support(support)) facts_at(support, stretch$snapshot)
  ties <- facts[["ties"]]
  for (k in which(vapply(facts$rules[ties$columns], rule_spreads, NA))) {
    j <- ties$columns[k]
    slice <- score_slices(points, list(columns = j, margins = ties$margins[k]), facts$rules)
    slice <- normal_slice(slice$low, slice$high)
    run <- run_margins(values[, j, drop = FALSE], ties$margins[k], TRUE, jacobian = TRUE)
    thinning <- run$log_slopes - cell_log_slopes(density_cells(points[, j], facts$rules[[j]]), slice, run$points)
    log_jacobian <- log_jacobian + ifelse(slice$log > log(1e-7), thinning, 0)
  }
  squashed <- apply_squash(track[["squash"]], values, stretch, function(excess, limit) {
    curved <- pmin(excess, limit)
    asinh(curved) + (excess - curved) / sqrt(1 + curved^2)
  })
  scores <- track_scores.default(track, squashed$points, list(continuous = TRUE), stretch)
  list(points = scores$points, log_jacobian = as.vector(log_jacobian) + squashed$log_jacobian + scores$log_jacobian)
}
