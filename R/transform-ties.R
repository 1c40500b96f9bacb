# How a sample's ties are broken (src/transform/ties.h). Its `ties` are list(columns, margins, precision): the columns
# involved, their margins, and the inverse of their scores' correlation, or NULL when they are independent.

# For each row, the scores between which each of the `ties`' columns lies. -> list(low, high, means)
score_slices <- function(points, ties, rules) .Call(C_score_slices, points, rules, ties)

# Ties shrink the covariance of two columns' mean scores by the product of their variances, to first order. That is
# undone as far as the correlation stands two standard errors clear of zero.
latent_correlation <- function(scores, weights) {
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
  if (length(some) < nrow(points)) points <- points[some, , drop = FALSE]
  correlation <- latent_correlation(score_slices(points, ties, rules)$means, weights[some])
  used <- which(colSums(correlation[tied, , drop = FALSE] != 0) > 0)
  ties <- lapply(ties, `[`, used)
  if (sum(correlation[used, used] != 0) == length(used)) return(ties)
  # Corrected one pair at a time, the correlations need not be positive definite.
  axes <- eigen(correlation[used, used], symmetric = TRUE)
  c(ties, list(precision = axes$vectors %*% (t(axes$vectors) / pmax(axes$values, 0.02))))
}
