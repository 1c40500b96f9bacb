# Paths followed a snapshot at a time, as they must be for rows with labels (R/transform-discrete.R) and for piecewise
# maps. A row's labels are settled at each snapshot, and in between it switches at a random moment. Until then its
# numbers follow the path that they would if its labels never changed, so it always looks like one of its own group.

# A knot of a cubic spline has 0.27 times the influence of the one before it, so three on each side decide an interval.
spline_reach <- 3L

interval_of <- function(fit, times) findInterval(times, fit$times, all.inside = TRUE)

knots_around <- function(fit, interval) {
  max(interval + 1L - spline_reach, 1L):min(interval + spline_reach, length(fit$times))
}

# The snapshots from the `origin` out to all that the query needs.
knots_for_query <- function(fit, origin, query) {
  between <- query$velocity | is.na(query$knots)
  around <- lapply(unique(interval_of(fit, query$times[between])), knots_around, fit = fit)
  ends <- range(origin, query$knots[!between], unlist(around))
  ends[1L]:ends[2L]
}

# Adds the `history` of the labels, a list by snapshot, and the `moments`, as shares of an interval, at which rows
# switch. A row seen between snapshots, at its time `from`, has the labels of its origin then.
with_history <- function(fit, start, query, random = TRUE, from = NULL) {
  if (is.null(fit[["groups"]])) return(start)
  knots <- knots_for_query(fit, start$origin, query)
  history <- replace(vector("list", length(fit$times)), start$origin, list(start$labels))
  move <- function(k, from, to) move_labels(fit$groups, history[[k]], from, to, random)
  for (k in knots[knots > start$origin]) {
    history[[k]] <- move(k - 1L, leaving_sample(fit, k - 1L), arriving_sample(fit, k))
  }
  for (k in rev(knots[knots < start$origin])) {
    history[[k]] <- move(k + 1L, arriving_sample(fit, k + 1L), leaving_sample(fit, k))
  }
  moments <- even_uniforms(integer(nrow(start$labels)), random && !all(fit$groups$given))
  if (!is.null(from)) {
    along <- place_in_time(fit$times, from)$along
    moments <- ifelse(from < fit$times[start$origin] & along > 0, moments * along, along + moments * (1 - along))
  }
  replace(start, c("history", "moments"), list(history, moments))
}

# The rows that have switched by `time` to the labels of the snapshot after `interval`.
has_switched <- function(fit, start, interval, time) {
  start$moments <= (time - fit$times[interval]) / (fit$times[interval + 1L] - fit$times[interval])
}

current_labels <- function(fit, start, time) {
  if (is.null(fit[["groups"]])) return(NULL)
  if (time %in% fit$times) return(start$history[[match(time, fit$times)]])
  interval <- interval_of(fit, time)
  later <- has_switched(fit, start, interval, time)
  labels <- start$history[[interval]]
  labels[later, ] <- start$history[[interval + 1L]][later, ]
  labels
}

# For each of the `knots`, list(points, sample): the rows' residuals there, and the sample that they are residuals of.
trace_residuals <- function(fit, start, knots) {
  measured_in <- function(at, k, sample) {
    if (at$sample == sample) return(at$points)
    to_core(fit, from_core(fit, at$points, start$history[[k]], at$sample), start$history[[k]], sample)$points
  }
  traced <- vector("list", length(fit$times))
  points <- start[["residuals"]] %||% to_core(fit, start$points, start$labels, start$origin)$points
  traced[[start$origin]] <- list(points = points, sample = start$origin)
  for (k in knots[knots > start$origin]) {
    points <- measured_in(traced[[k - 1L]], k - 1L, leaving_sample(fit, k - 1L))
    traced[[k]] <- list(points = run_maps(points, fit$maps[k], fit$units)[[1L]], sample = arriving_sample(fit, k))
  }
  for (k in rev(knots[knots < start$origin])) {
    points <- measured_in(traced[[k + 1L]], k + 1L, arriving_sample(fit, k + 1L))
    points <- run_maps(points, fit$maps[k + 1L], fit$units, inverse = TRUE)[[1L]]
    traced[[k]] <- list(points = points, sample = leaving_sample(fit, k))
  }
  traced
}

# Where the `rows` would be at each of the `knots` if they always had their labels of the snapshot `held`. Beyond the
# snapshots at which one of its levels occurs, a row stands still.
held_positions <- function(fit, start, traced, rows, knots, held) {
  labels <- start$history[[held]][rows, , drop = FALSE]
  positions <- lapply(knots, function(k) {
    points <- traced[[k]]$positions[rows, , drop = FALSE]
    other <- which(rowSums(start$history[[k]][rows, , drop = FALSE] != labels) > 0)
    if (length(other) == 0L) return(points)
    residuals <- traced[[k]]$points[rows[other], , drop = FALSE]
    points[other, ] <- from_core(fit, residuals, labels[other, , drop = FALSE], traced[[k]]$sample)
    points
  })
  for (i in order(abs(knots - held))[-1L]) {
    absent <- which(!levels_occur(fit$groups, labels, knots[i]))
    positions[[i]][absent, ] <- positions[[i - sign(knots[i] - held)]][absent, ]
  }
  positions
}

follow_interval <- function(fit, start, traced, interval, times, spline, velocity) {
  around <- knots_around(fit, interval)
  join <- function(points) interpolate_paths(points, fit$times[around], times, spline, velocity, number_lengths(fit))
  if (all(fit$groups$given)) return(join(lapply(traced[around], `[[`, "positions")))
  paths <- join(held_positions(fit, start, traced, seq_len(nrow(start$labels)), around, interval))
  changed <- which(rowSums(start$history[[interval]] != start$history[[interval + 1L]]) > 0)
  if (length(changed) == 0L) return(paths)
  afterwards <- join(held_positions(fit, start, traced, changed, around, interval + 1L))
  Map(paths, afterwards, times, f = function(path, later, time) {
    switched <- has_switched(fit, start, interval, time)[changed]
    path[changed[switched], ] <- later[switched, ]
    path
  })
}

# The numbers on their continuous scale: a matrix for each time.
follow_groups <- function(fit, start, query, velocity) {
  if (length(fit$units$scale) == 0L) return(rep(list(start$points), length(query$times)))
  knots <- knots_for_query(fit, start$origin, replace(query, "velocity", velocity))
  traced <- trace_residuals(fit, start, knots)
  between <- velocity | is.na(query$knots)
  intervals <- interval_of(fit, query$times)
  for (k in unique(c(query$knots[!between], unlist(lapply(unique(intervals[between]), knots_around, fit = fit))))) {
    traced[[k]]$positions <- from_core(fit, traced[[k]]$points, start$history[[k]], traced[[k]]$sample)
  }
  paths <- lapply(query$knots, function(k) if (!is.na(k)) traced[[k]][["positions"]])
  for (interval in unique(intervals[between])) {
    asked <- which(between & intervals == interval)
    paths[asked] <- follow_interval(fit, start, traced, interval, query$times[asked], query$spline, velocity)
  }
  paths
}
