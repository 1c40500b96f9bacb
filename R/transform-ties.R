# Tied values. Each takes the slice of normal scores that its share of rows is owed, so that shares come out right by
# construction. Within its slice a row is placed as a Gaussian copula would place it, given the other columns (Hoff,
# 2007): placed blindly, a 0/1 column would depend on the others by a jump, which a smooth model blurs.
#
# A sample's `ties` are list(columns, margins, precision): the columns involved, their margins, and the inverse of their
# scores' correlation, or NULL when they are independent.

# A value seen this often keeps its exact share. Rarer ones are smoothed, like those of a continuous column.
fewest_pinned_rows <- 5

# Keeps a margin small, and quick to search.
most_pinned_values <- 1000L

# The distinct values of `x`, with their `counts` and `weights`. Those of `listed` are among them, seen or not.
weighted_tally <- function(x, weights, listed) {
  tally <- count_values(x)
  totals <- if (is.null(weights)) tally$lengths else as.vector(rowsum(weights, match(x, tally$values)))
  unseen <- setdiff(listed, tally$values)
  values <- c(tally$values, unseen)
  order <- order(values, method = "radix")
  list(values = values[order], counts = c(tally$lengths, 0 * unseen)[order], weights = c(totals, 0 * unseen)[order])
}

tied_margin <- function(x, weights, rule) {
  listed <- c(rule$levels, rule$masses)
  tally <- weighted_tally(x, weights, listed)
  cells <- cell_borders(tally$values, rule)
  common <- tally$counts >= fewest_pinned_rows & rank(-tally$counts, ties.method = "first") <= most_pinned_values
  exact <- common | tally$values %in% c(listed, rule_range(rule)) | length(tally$values) == 1L
  pinned <- exact & cells$low < cells$high
  above <- cumsum(tally$weights)
  above <- above / above[length(above)]
  below <- c(0, above[-length(above)])
  # Levels beyond those seen get no share, not even a tail.
  kept <- rbind(above > 0 & below < 1, above > 0 & below < 1 & pinned)
  .Call(C_fit_tied_margin, list(
    values = rbind(ifelse(pinned, cells$low, place_values(tally$values, rule)), cells$high)[kept],
    shares = rbind(ifelse(pinned, below, (below + above) / 2), above)[kept],
    pinned = as.integer(rbind(pinned, pinned)[kept]), size = effective_size(weights, length(x)),
    bounds = tail_bounds(rule)
  ))
}

# For each row, the scores between which each of the `ties`' columns lies. -> list(low, high)
score_slices <- function(points, ties, rules) {
  low <- high <- matrix(0, nrow(points), length(ties$columns))
  for (k in seq_along(ties$columns)) {
    x <- points[, ties$columns[k]]
    rule <- rules[[ties$columns[k]]]
    if (!rule_spreads(rule)) {
      low[, k] <- high[, k] <- to_scores(cbind(if (is.null(rule)) x else place_values(x, rule)), ties$margins[k])
      next
    }
    values <- unique(x)
    cells <- cell_borders(values, rule)
    scores <- matrix(to_scores(cbind(c(cells$low, cells$high)), ties$margins[k]), ncol = 2L)
    # A cell at a bound holds the whole tail.
    scores[outer(values, rule_range(rule), "==") & cells$low < cells$high & abs(scores) < far_score] <- NA
    value <- match(x, values)
    low[, k] <- replace(scores[, 1L], is.na(scores[, 1L]), -far_score)[value]
    high[, k] <- replace(scores[, 2L], is.na(scores[, 2L]), far_score)[value]
  }
  list(low = low, high = high)
}

# Ties shrink the covariance of two columns' mean scores by the product of their variances, to first order. That is
# undone as far as the correlation stands two standard errors clear of zero.
latent_correlation <- function(slices, weights) {
  scores <- .Call(C_slice_means, slices$low, slices$high)
  shares <- if (is.null(weights)) rep(1 / nrow(scores), nrow(scores)) else weights / sum(weights)
  scores <- (scores - by_column(drop(shares %*% scores), scores)) * sqrt(shares)
  spreads <- tcrossprod(pmax(sqrt(colSums(scores^2)), 1e-8))
  seen <- crossprod(scores) / spreads
  `diag<-`(clamp(pmax(1 - 4 * sum(shares^2) / seen^2, 0) * seen / spreads, c(-1, 1)), 1)
}

# `margins` belong to `columns`. NULL when none of those ties.
learn_ties <- function(points, weights, rules, columns, margins) {
  tied <- vapply(rules[columns], rule_spreads, NA)
  if (!any(tied)) return(NULL)
  ties <- list(columns = columns, margins = margins)
  if (length(columns) == 1L) return(ties)
  # Enough rows for correlations to about 0.01, or fewer where many columns make them dear.
  some <- .Call(C_scattered_rows, nrow(points), clamp(2e8 %/% length(columns)^2, c(2e3, 1e4)))
  correlation <- latent_correlation(score_slices(points[some, , drop = FALSE], ties, rules), weights[some])
  used <- which(colSums(correlation[tied, , drop = FALSE] != 0) > 0)
  ties <- lapply(ties, `[`, used)
  if (sum(correlation[used, used] != 0) == length(used)) return(ties)
  # Corrected one pair at a time, the correlations need not be positive definite.
  axes <- eigen(correlation[used, used], symmetric = TRUE)
  c(ties, list(precision = axes$vectors %*% (t(axes$vectors) / pmax(axes$values, 0.02))))
}

# `placed` holds `points` on the continuous scale, and gets the ties of `columns` broken: at `random`, or else at the
# middle of each value's rows.
break_ties <- function(placed, points, facts, columns, random) {
  tied <- columns[vapply(facts$rules[columns], rule_spreads, NA)]
  ties <- facts[["ties"]]
  for (j in if (random) setdiff(tied, ties$columns)) {
    cells <- cell_borders(points[, j], facts$rules[[j]])
    placed[, j] <- cells$low + (cells$high - cells$low) * stats::runif(nrow(points))
  }
  if (is.null(ties)) return(placed)
  slices <- score_slices(points, ties, facts$rules)
  scores <- .Call(C_place_in_slices, slices$low, slices$high, ties[["precision"]], random)
  for (k in which(ties$columns %in% tied)) {
    # A value that the sample never had has next to no slice, and keeps its place.
    rows <- which(slices$high[, k] - slices$low[, k] > 1e-7)
    placed[rows, ties$columns[k]] <- from_scores(scores[rows, k, drop = FALSE], ties$margins[k])
  }
  placed
}
