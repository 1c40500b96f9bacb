# Rows that are copies of others.

# For each row, the first that equals it.
first_copies <- function(x) {
  key <- 0
  for (j in seq_len(ncol(x))) key <- key + x[, j] * sqrt(j + 1)
  match(key, key)
}

# A quick look at the first column, in a run of rows and in rows from all over: enough of them that a bootstrap sample
# would show a dozen copies.
shows_ties <- function(points) {
  most <- as.integer(max(500, 5 * sqrt(nrow(points))))
  anyDuplicated(points[seq_len(min(nrow(points), most)), 1L]) ||
    nrow(points) > most && anyDuplicated(points[.Call(C_scattered_rows, nrow(points), most), 1L])
}

# Copies of a row, as in a bootstrap sample, are no new evidence, so they become one row of greater weight. Ties that
# chance explains are left: those of single columns, and any value that a twentieth of the rows share.
merge_copies <- function(points, weights) {
  unmerged <- list(points = points, weights = weights)
  if (ncol(points) < 2L || !shows_ties(points)) return(unmerged)
  first <- first_copies(points)
  copies <- tabulate(first)
  distinct <- which(copies > 0L)
  varied <- vapply(seq_len(ncol(points)), function(j) length(unique(points[distinct, j])) > 0.9 * length(distinct), NA)
  if (sum(varied) < 2L || max(copies) > max(nrow(points) / 20, 8) || any(points != points[first, ])) return(unmerged)
  totals <- if (is.null(weights)) copies[distinct] else as.vector(rowsum(weights, first))
  list(points = points[distinct, , drop = FALSE], weights = normalise_weights(totals))
}

# The same for a list of samples. It comes before their ties are spread, after which copies would pass for new rows.
distinct_samples <- function(points, weights) {
  merged <- lapply(seq_along(points), function(k) merge_copies(points[[k]], weights[[k]]))
  points <- lapply(merged, `[[`, "points")
  weights <- lapply(merged, `[[`, "weights")
  if (all(vapply(weights, all_equal_weights, NA))) return(list(points = points))
  list(points = points, weights = Map(function(w, x) if (is.null(w)) rep(1, nrow(x)) else w, weights, points))
}
