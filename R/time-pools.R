# Continuous time. Rows are pooled with their neighbours in time, and a model is fitted to the pools as if they were
# snapshots, after each row has been moved along the trend to its pool's mean time.

# Fewer times than this are waves, however small.
fewest_continuous_times <- 10L

# A pool's size, where the rows allow: enough for a spread to within about an eighth.
fewest_pooled_rows <- 30

most_pools <- 512L

# The first of the distinct `times` in each of the finest pools, given the rows at each. Times are pooled when some have
# a single row, or most rows have under five companions.
time_pools <- function(times, counts) {
  sparse <- any(counts == 1L, sum(counts[counts <= 5L]) > sum(counts) / 2, length(times) > size_limits[["snapshots"]])
  if (!sparse || length(times) < fewest_continuous_times) return(seq_along(times))
  before <- cumsum(as.double(counts)) - counts
  rows <- sum(as.double(counts))
  least <- min(fewest_pooled_rows, rows %/% 2)
  # Halfway between pools of equal size and pools of equal length.
  place <- (before / rows + (times - times[1L]) / (times[length(times)] - times[1L])) / 2
  starts <- 1L
  for (start in which(!duplicated(floor(place * most_pools)))) {
    if (min(before[start] - before[starts[length(starts)]], rows - before[start]) >= least) starts <- c(starts, start)
  }
  if (length(starts) > 1L) starts else c(1L, 1L + which.min(abs(before[-1L] - rows / 2)))
}

# Measured from the first time, so that a pool of one time keeps it exactly.
mean_time <- function(times, weights) min(times) + weighted_means(cbind(times - min(times)), weights)

# A natural spline whose means over the pools are `means`, to first order. `average` gives a function's pool means.
trend_through <- function(times, means, average) {
  through <- function(values) stats::splinefun(times, values, "natural")
  through(2 * means - average(through(means)))
}

even_runs <- function(count, runs) ceiling(seq_len(count) * runs / count)

# The number of pools that the busiest column needs for a spline to follow its mean, by Mallows' Cp with a penalty of 3
# for each pool. Changes of shape go unseen by that, so there are at least 1.5 n^(1/5), the rate of a kernel smoother.
pool_count <- function(points, times) {
  sizes <- vapply(points, nrow, 1)
  fewest <- min(ceiling(1.5 * sum(sizes)^0.2), length(points))
  counts <- unique(round(exp(seq(log(fewest), log(length(points)), length.out = 12L))))
  units <- robust_scaling(points)
  standard <- lapply(points, function(x) clamp((t(x) - units$centre) / units$scale, c(-4, 4)))
  means <- do.call(rbind, lapply(standard, rowMeans))
  variances <- (Reduce(`+`, lapply(standard, function(x) rowSums(x^2))) - colSums(sizes * means^2)) / sum(sizes - 1)
  best <- function(j) {
    risks <- vapply(counts, function(count) {
      run <- even_runs(length(points), count)
      average <- function(values) as.vector(rowsum(sizes * values, run) / rowsum(sizes, run))
      trend <- trend_through(average(times), average(means[, j]), function(f) average(f(times)))
      sum(sizes * (means[, j] - trend(times))^2) / variances[j] + 3 * count
    }, 1)
    counts[which.min(risks)]
  }
  max(fewest, vapply(which(variances > 1e-12), best, 1))
}

# Joins the finest pools into as few as the data allow. `groups` is from group_times(), and `weights` are by input row.
join_pools <- function(points, groups, weights) {
  run <- even_runs(length(points), pool_count(points, vapply(groups$row_times, mean, 1)))
  join <- function(parts, bind) unname(lapply(split(parts, run), function(same) do.call(bind, same)))
  groups[c("rows", "row_times")] <- lapply(groups[c("rows", "row_times")], join, c)
  groups$times <- mapply(function(times, rows) mean_time(times, weights[rows]), groups$row_times, groups$rows)
  list(points = join(points, rbind), groups = groups)
}

# The scale on which a column's trend is a shift: the log of the distance to a bound that it approaches, else its own.
trend_link <- function(rule) {
  ends <- if (rule_has_ties(rule)) c(-Inf, Inf) else rule_range(rule)
  if (all(is.finite(ends))) {
    return(list(
      to = function(x) stats::qlogis(clamp((x - ends[1L]) / diff(ends), c(1e-12, 1 - 1e-12))),
      from = function(u) ends[1L] + diff(ends) * stats::plogis(u)
    ))
  }
  side <- which(is.finite(ends))
  if (length(side) == 0L) return(list(to = identity, from = identity))
  list(
    to = function(x) log(pmax(abs(x - ends[side]), 1e-12 * stats::median(abs(x - ends[side])))),
    from = function(u) ends[side] + c(1, -1)[side] * exp(u)
  )
}

# One column of all the pools, less its trend within each. A trend that widens the spread by under 1% is left.
without_trend <- function(values, link, snapshots) {
  linked <- lapply(values, link$to)
  pool_means <- function(parts) {
    vapply(seq_along(parts), function(k) weighted_means(cbind(parts[[k]]), snapshots$weights[[k]]), 1)
  }
  means <- pool_means(linked)
  trend <- trend_through(snapshots$times, means, function(f) pool_means(lapply(snapshots$row_times, f)))
  lapply(seq_along(values), function(k) {
    shifts <- trend(snapshots$row_times[[k]]) - trend(snapshots$times[k])
    if (mean(shifts^2) > 0.02 * mean((linked[[k]] - means[k])^2)) link$from(linked[[k]] - shifts) else values[[k]]
  })
}

# The snapshots' points, each as it would be at its pool's own time. Labels (R/transform-discrete.R) stay as they are.
points_at_pool_times <- function(snapshots, support = NULL) {
  points <- snapshots$points
  if (is.null(snapshots[["row_times"]])) return(points)
  learnt <- learn_numbers(points, snapshots$weights, support, snapshots$schema, snapshots$times, series = TRUE)
  moved <- learnt$points
  for (j in seq_along(learnt$support$free)) {
    link <- trend_link(learnt$support$pooled$rules[[learnt$support$free[j]]])
    values <- lapply(moved, function(x) x[, j])
    values <- if (length(learnt$groups$columns) == 0L) {
      without_trend(values, link, snapshots)
    } else {
      without_group_trends(values, link, learnt, snapshots)
    }
    for (k in seq_along(moved)) moved[[k]][, j] <- values[[k]]
  }
  lapply(seq_along(points), function(k) {
    replace(points[[k]], TRUE, decode_rows(learnt, list(points = moved[[k]], labels = learnt$labels[[k]]), k))
  })
}

# The times that read_times() should take as known: the snapshots', and the ends of pooled rows' own.
known_times <- function(fit) sort(unique(c(fit$times, fit[["span"]])))

# For summaries; NULL unless times were pooled.
pooling_note <- function(fit) {
  if (!isTRUE(fit[["pooled"]])) return(NULL)
  paste0(
    "Time is continuous. Rows were pooled into ", length(fit$times), " snapshots of ",
    paste(format_count(unique(range(fit$sizes))), collapse = " to "), " rows, as many as the trend in the means ",
    "needed, and each row was moved along that trend to its pool's mean time."
  )
}
