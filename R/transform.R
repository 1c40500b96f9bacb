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
    facts <- ramps_beyond(support$snapshots[[k]], support$free, margins[[k]])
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

# An inferred bound shapes draws, but a new row that passes the limit of its own sample shows that there is none. For
# each column, those rows. A sample of positive or whole numbers is limited by the end of its tail.
rows_beyond_records <- function(transform, points, snapshot) {
  support <- transform$support
  if (check_support(support)) return(NULL)
  facts <- facts_at(support, snapshot)
  margins <- margins_at(transform, snapshot)
  lapply(seq_len(ncol(points)), function(j) {
    if (!j %in% support$free) return(integer())
    limits <- rule_range(facts$rules[[j]])
    ends <- range(margins[[match(j, support$free)]]$values)
    implied <- is.infinite(limits) & (is_discrete(facts$rules[[j]]) | c(ends[1L] > 0, ends[2L] < 0))
    limits[implied] <- ends[implied]
    if (any(is.finite(limits))) which(points[, j] < limits[1L] | points[, j] > limits[2L]) else integer()
  })
}
