# The pipeline under every model: read, encode, margins, whiten, and then the model's own core.
#
#   stage    fields    forward          inverse            log Jacobian            file
#   encode   support   to_continuous()  from_continuous()  support_log_jacobian()  R/transform-encode.R
#   margins  margins   to_scores()      from_scores()      scores_log_jacobian()   R/transform-margins.R
#   whiten   (core's)  whiten()         colour()           whitening$log_jacobian  R/transform-whiten.R
#
# A transform is any list with those fields, such as a fit. It has margins for each sample.

# `points` and `weights` are lists of samples, and `support` is the user's argument. `...` goes to learn_support().
# -> list(support, margins, points: the samples on the continuous scale, weights)
learn_transform <- function(points, weights = NULL, support = NULL, names = colnames(points[[1L]]), ...) {
  support <- learn_support(points, weights, support, names, ...)
  margins <- vector("list", length(points))
  for (k in seq_along(points)) {
    if (check_support(support)) {
      margins[[k]] <- fit_margins(points[[k]], weights[[k]])
      next
    }
    margins[[k]] <- supported_margins(points[[k]], weights[[k]], support, k)
    facts <- with_limits(support$snapshots[[k]], support$free, margins[[k]])
    facts$ties <- learn_ties(points[[k]], weights[[k]], facts$rules, support$free, margins[[k]])
    support$snapshots[[k]] <- facts
    points[[k]] <- to_continuous(points[[k]], support, snapshot = k)
  }
  list(support = support, margins = margins, points = points, weights = weights)
}

margins_at <- function(transform, snapshot) {
  if (!is.list(transform[["margins"]]) || snapshot > length(transform$margins)) stop_damaged("margins")
  transform$margins[[snapshot]]
}

rows_to_scores <- function(transform, points, snapshot, ties = "random") {
  to_scores(to_continuous(points, transform$support, ties, snapshot), margins_at(transform, snapshot))
}

scores_to_rows <- function(transform, scores, snapshot, released = NULL) {
  from_continuous(from_scores(scores, margins_at(transform, snapshot)), transform$support, snapshot, released)
}

# Of rows_to_scores(), where has_log_jacobian() holds.
transform_log_jacobian <- function(transform, points, snapshot) {
  continuous <- to_continuous(points, transform$support, "centre", snapshot)
  support_log_jacobian(points, transform$support, snapshot) +
    scores_log_jacobian(continuous, margins_at(transform, snapshot))
}

# An inferred bound shapes draws, but a new row that passes the limits of its own sample shows that there is none.
# -> NULL, or those rows for each column
rows_beyond_records <- function(points, support, snapshot) {
  limits <- if (!check_support(support)) facts_at(support, snapshot)[["limits"]]
  if (is.null(limits)) return(NULL)
  if (!identical(dim(limits), c(2L, ncol(points)))) stop_damaged("support")
  lapply(seq_len(ncol(points)), function(j) {
    if (any(is.finite(limits[, j]))) which(points[, j] < limits[1L, j] | points[, j] > limits[2L, j]) else integer()
  })
}
