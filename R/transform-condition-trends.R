# Trends within pools of time (R/time-pools.R) for rows that have labels, since each group may have its own.

# `values` has one column's values for each of the `snapshots`. On the scale of its `link` they are regressed on their
# labels and their own times, and each is moved along its group's trend to its pool's time.
without_group_trends <- function(values, link, learnt, snapshots) {
  groups <- learnt$groups
  times <- unlist(snapshots$row_times)
  sizes <- lengths(values)
  linked <- cbind(link$to(unlist(values)))
  labels <- cbind(do.call(rbind, learnt$labels), times, deparse.level = 0L)
  knots <- covariate_knots(times)
  timed <- list(knots = c(groups$knots, list(knots)), levels = c(groups$levels, length(bin_cuts(knots)) + 1L))
  margin <- linear_margins(list(linked), NULL)
  scores <- list(to_scores(linked, margin))
  weights <- list(unlist(snapshots$weights))
  regression <- effect_regression(timed, scores, list(labels), list(label_codes(timed, labels)), weights)
  terms <- regression$terms(regression$regress(regression$stack(scores), regression$weights))
  terms <- Filter(function(term) ncol(labels) %in% term$numbers, terms)
  if (length(terms) == 0L) return(values)
  trend <- function(times) {
    labels[, ncol(labels)] <- times
    sum_effects(terms, effect_predictors(timed, labels, 1L, 1L), 1L, TRUE)
  }
  shifts <- margin[[1L]]$slope * drop(trend(times) - trend(rep.int(snapshots$times, sizes)))
  unname(split(link$from(drop(linked) - shifts), rep.int(seq_along(sizes), sizes)))
}
