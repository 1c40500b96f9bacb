# A flow's log density at rows of the data.

# The columns that hold some value, or relation, with positive probability at a snapshot, or between them if NULL. A
# lattice alone does not count.
massed_columns <- function(support, snapshot) {
  if (check_support(support)) return(integer())
  facts <- facts_at(support, snapshot)
  sort(unique(c(
    which(!is.na(facts$constants) | vapply(facts$rules, rule_has_masses, NA)), facts$relations$columns,
    unlist(lapply(c(facts[["totals"]], support$pooled[["totals"]]), `[[`, "columns")),
    setdiff(seq_along(support$names), support$free)
  )))
}

has_density <- function(fit, time) length(massed_columns(fit$support, new_stretch(time, fit$times)$snapshot)) == 0L

# As cell_borders(), with the `widths` of the cells. A draw in a hole goes to its nearer side, so that is in the cell.
density_cells <- function(x, rule) {
  cells <- cell_borders(x, rule)
  cells$widths <- if (is.null(rule$levels)) rule$step else diff(level_borders(rule$levels))[match(x, rule$levels)]
  holes <- matrix(rule[["holes"]] %||% double(), 2L)
  halves <- c((holes[2L, ] - holes[1L, ] - rule$step) / 2, 0)
  below <- halves[match(x, holes[2L, ], length(halves))]
  above <- halves[match(x, holes[1L, ], length(halves))]
  list(low = cells$low - below, high = cells$high + above, widths = cells$widths + below + above)
}

# The log slope of a margin at which the density at `scores`, times a cell's width, is its `slice`'s probability.
cell_log_slopes <- function(cells, slice, scores) stats::dnorm(scores, log = TRUE) + log(cells$widths) - slice$log

# The normal probability between two scores, as its `log`, and the `middle` score that halves it. Slices are turned
# into the lower tail, where pnorm() keeps its precision.
normal_slice <- function(low, high) {
  side <- 1 - 2 * (high > -low)
  outer <- stats::pnorm(pmin(side * low, side * high), log.p = TRUE)
  inner <- stats::pnorm(pmax(side * low, side * high), log.p = TRUE)
  list(
    log = inner + log(-expm1(outer - inner)),
    middle = side * stats::qnorm(inner + log1p(exp(outer - inner)) - log(2), log.p = TRUE)
  )
}

# Takes rows of numbers through the encoding and then `undo`, which gives list(points, log_slopes). A tied value stands
# at the middle of its slice of scores, with the Jacobian that gives its cell the slice's probability.
# -> list(points, log_jacobian)
cell_scores <- function(points, support, snapshot, undo) {
  rules <- rules_at(support, snapshot)
  placed <- points
  for (j in which(lengths(rules) > 0L)) placed[, j] <- place_values(points[, j], rules[[j]])
  run <- undo(placed)
  spread <- which(vapply(rules, rule_spreads, NA))
  cells <- lapply(spread, function(j) density_cells(points[, j], rules[[j]]))
  borders <- lapply(c("low", "high")[length(spread) > 0L], function(side) {
    undo(`[<-`(placed, , spread, unlist(lapply(cells, `[[`, side))))$points
  })
  for (k in seq_along(spread)) {
    j <- spread[k]
    x <- points[, j]
    ends <- rule_range(rules[[j]])
    low <- replace(borders[[1L]][, j], x == ends[1L], -Inf)
    slice <- normal_slice(low, replace(borders[[2L]][, j], x == ends[2L], Inf))
    tied <- which(cells[[k]]$low < cells[[k]]$high)
    run$points[tied, j] <- slice$middle[tied]
    run$log_slopes[tied, j] <- cell_log_slopes(cells[[k]], slice, slice$middle)[tied]
  }
  list(points = run$points, log_jacobian = support_log_jacobian(points, support, snapshot) - rowSums(run$log_slopes))
}

# From rows of numbers to the scores that are whitened. -> list(points, log_jacobian)
track_scores <- function(track, points, support, stretch) UseMethod("track_scores")

#' @export
track_scores.default <- function(track, points, support, stretch) {
  cell_scores(points, support, stretch$snapshot, function(values) undo_track(track, values, stretch))
}

# The log probability of the rows' categories. A row whose columns contradict each other has none.
label_log_density <- function(groups, points, parts, times) {
  consistent <- rowSums(join_rows(groups, parts$labels, parts$numbers, FALSE) != points) == 0
  label_log_probability(groups, parts$labels, times) + log(consistent)
}

# -> list(log_density, outside: the columns that break a bound)
stretch_log_density <- function(fit, points, stretch) {
  massed <- massed_columns(fit$support, stretch$snapshot)
  if (length(massed) > 0L) {
    stop_mongeflow(
      "support", "there is no density at time ", format_times(stretch$times[1L], fit$clock), ", because of ",
      backtick(fit$support$names[massed]), ". A column that is constant, has a point mass or ",
      "follows from others has none. For densities, leave it out of the fit; simulate() works as it is."
    )
  }
  values <- double(nrow(points))
  parts <- if (!is.null(fit[["groups"]])) split_rows(fit$groups, points)
  if (!is.null(parts)) {
    values <- label_log_density(fit$groups, points, parts, stretch$times)
    points <- parts$numbers
  }
  if (fit$free_columns == 0L) return(list(log_density = values))
  rules <- rules_at(fit$support, stretch$snapshot)
  outside <- Filter(function(j) !all(within_bounds(points, rules, j)), which(lengths(rules) > 0L))
  scores <- if (is.null(fit[["conditioning"]])) {
    track_scores(fit$track, points, fit$support, stretch)
  } else {
    conditional_scores(fit, points, parts$labels, stretch)
  }
  values <- values + scores$log_jacobian + scores_to_noise(fit, scores$points, stretch)$log_density
  # The parameters are finite, so only a point remote enough to overflow single precision gives NaN.
  list(log_density = replace(values, is.na(values) | !within_bounds(points, rules, outside), -Inf), outside = outside)
}

# `times` has one entry, or one for each row of `points`.
flow_log_density <- function(fit, points, times, quiet = FALSE) {
  if (nrow(points) == 0L) return(double())
  times <- rep_len(times, nrow(points))
  sorted <- order(times)
  values <- double(nrow(points))
  outside <- NULL
  for (block in row_blocks(nrow(points), ncol(points))) {
    block <- sorted[block]
    place <- locate_times(times[block], fit$times)
    stretches <- as.integer(5 * place$before + ceiling(place$share) + (place$share >= 0.5) + sign(place$beyond))
    for (rows in split(block, stretches)) {
      own <- if (times[rows[1L]] == times[rows[length(rows)]]) rows[1L] else rows
      found <- stretch_log_density(fit, points[rows, , drop = FALSE], new_stretch(times[own], fit$times))
      values[rows] <- found$log_density
      outside <- union(outside, found$outside)
    }
  }
  if (length(outside) > 0L && !quiet) {
    warn_mongeflow(
      "support", "rows beyond the bounds of ", backtick(fit$support$names[sort(outside)]),
      " have a density of 0. summary() lists the bounds; to lift them, refit with `support = \"continuous\"`."
    )
  }
  values
}
