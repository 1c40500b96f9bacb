# A fitted flow at any time: its margins and whitening there, what its network reads, and the passes through all three.
#
# A track is list(margins: by snapshot; centres, course: a row a snapshot; unit). Between two snapshots their quantiles
# are blended, and moved by as much as a capped spline through the `centres` departs from a straight line. Beyond the
# ends the whole distribution drifts as the `course` last did. A whitening is list(axes, roots): scores at a snapshot
# are the white points times t(axes) times its symmetric root.

# Each time as a share of the way from snapshot `before` to the next; times beyond the ends count as the end.
locate_times <- function(times, knots) {
  held <- clamp(times, range(knots))
  before <- findInterval(held, knots)
  after <- pmin(before + 1L, length(knots))
  share <- ifelse(before == after, 0, (held - knots[before]) / (knots[after] - knots[before]))
  list(held = held, before = before, after = after, share = share, beyond = times - held)
}

# Increasing `times`, one or one a row, that are all at one snapshot, in one half of an interval, or beyond one end.
# `share` and `beyond` follow the rows.
new_stretch <- function(times, knots) {
  place <- locate_times(times, knots)
  snapshot <- match(times[1L], knots)
  place[c("before", "after")] <- list(place$before[1L], place$after[1L])
  c(place, list(times = times, knots = knots, snapshot = if (!is.na(snapshot)) snapshot))
}

# A spline could carry a bounded column over its bound, so those in `straight` get none.
new_track <- function(margins, straight = integer()) {
  cols <- length(margins[[1L]])
  scores <- matrix(stats::qnorm(stats::ppoints(100L)), 100L, cols)
  course <- do.call(rbind, lapply(margins, function(own) colMeans(from_scores(scores, own))))
  slopes <- vapply(margins, function(own) vapply(own, `[[`, 1, "slope"), double(cols))
  unit <- pmax(apply(matrix(slopes, cols), 1L, max), apply(course, 2L, function(x) diff(range(x))) / 4)
  list(margins = margins, centres = `[<-`(course, , straight, 0), course = course, unit = unit)
}

# A row for each of the stretch's times: how far the blend of its two snapshots is moved.
track_offsets <- function(track, stretch) {
  knots <- stretch$knots
  end <- if (stretch$beyond[1L] < 0) 1L else length(knots) - 1L
  offsets <- outer(stretch$beyond, (track$course[end + 1L, ] - track$course[end, ]) / diff(knots)[end])
  if (stretch$share[1L] == 0) return(offsets)
  path <- lapply(seq_along(knots), function(k) track$centres[k, , drop = FALSE])
  times <- unique(stretch$held)
  spline <- do.call(rbind, interpolate_paths(path, knots, times, scale = track$unit))
  ends <- track$centres[c(stretch$before, stretch$after), , drop = FALSE]
  spline[match(stretch$held, times), , drop = FALSE] - cbind(1 - stretch$share, stretch$share) %*% ends
}

shift_rows <- function(points, offsets) points + if (nrow(offsets) == 1L) by_column(offsets, points) else offsets

# Solves blend(z, rows)$values = `values` for the matrix z, where the blend increases in each entry and also gives its
# `slopes`. The roots under either side alone, `first` and `second`, bracket Newton's method.
# -> list(points, log_slopes), both matrices
invert_blend <- function(blend, values, first, second, shares) {
  low <- pmin(first, second)
  high <- pmax(first, second)
  scores <- slopes <- z <- (1 - shares) * first + shares * second
  open <- seq_len(nrow(values))
  for (iteration in 1:200) {
    at <- blend(z, open)
    scores[open, ] <- z
    slopes[open, ] <- at$slopes
    step <- (at$values - values) / at$slopes
    low <- replace(low, which(step < 0), z[which(step < 0)])
    high <- replace(high, which(step > 0), z[which(step > 0)])
    moving <- pmin(abs(step), high - low) > 1e-9 * (1 + abs(z))
    moving[is.na(moving)] <- FALSE
    if (!any(moving)) break
    z[moving] <- (z - step)[moving]
    # Newton's method can cycle on a curve with bends, so late steps alternate with halving.
    halve <- which(moving & (z < low | z > high | (iteration > 6L && iteration %% 2L == 1L)))
    z[halve] <- (low[halve] + high[halve]) / 2
    rows <- which(rowSums(moving) > 0)
    open <- open[rows]
    z <- z[rows, , drop = FALSE]
    low <- low[rows, , drop = FALSE]
    high <- high[rows, , drop = FALSE]
    values <- values[rows, , drop = FALSE]
  }
  list(points = scores, log_slopes = log(slopes))
}

# The inverse of track_values(). -> list(points, log_slopes), both matrices
undo_track <- function(track, values, stretch) {
  if (is.null(stretch$snapshot)) values <- shift_rows(values, -track_offsets(track, stretch))
  shares <- rep_len(stretch$share, nrow(values))
  columns <- lapply(seq_len(ncol(values)), function(j) {
    x <- values[, j, drop = FALSE]
    margins <- lapply(track$margins[c(stretch$before, stretch$after)], `[`, j)
    if (stretch$share[1L] == 0) return(run_margins(x, margins[[1L]], TRUE, jacobian = TRUE))
    if (all(lengths(lapply(margins, function(side) side[[1L]]$scores)) == 1L)) {
      centres <- vapply(margins, from_scores, 1, scores = cbind(0))
      slopes <- (1 - shares) * margins[[1L]][[1L]]$slope + shares * margins[[2L]][[1L]]$slope
      return(list(points = (x - centres[1L] - shares * diff(centres)) / slopes, log_slopes = log(slopes)))
    }
    blend <- function(z, rows) {
      sides <- lapply(margins, run_margins, points = z, to_scores = FALSE, jacobian = TRUE)
      mix <- function(part) (1 - shares[rows]) * part(sides[[1L]]) + shares[rows] * part(sides[[2L]])
      list(values = mix(function(side) side$points), slopes = mix(function(side) exp(side$log_slopes)))
    }
    invert_blend(blend, x, to_scores(x, margins[[1L]]), to_scores(x, margins[[2L]]), shares)
  })
  lapply(c(points = "points", log_slopes = "log_slopes"), function(part) do.call(cbind, lapply(columns, `[[`, part)))
}

track_values <- function(track, scores, stretch) UseMethod("track_values")

#' @export
track_values.default <- function(track, scores, stretch) {
  values <- from_scores(scores, track$margins[[stretch$before]])
  if (!is.null(stretch$snapshot)) return(values)
  share <- stretch$share
  if (share[1L] > 0) values <- (1 - share) * values + share * from_scores(scores, track$margins[[stretch$after]])
  shift_rows(values, track_offsets(track, stretch))
}

blended_root <- function(whitening, stretch, share = stretch$share) {
  (1 - share) * whitening$roots[[stretch$before]] + share * whitening$roots[[stretch$after]]
}

# Scores to white points, with the log Jacobian.
whiten_scores <- function(whitening, scores, stretch) {
  one_time <- length(stretch$share) == 1L
  root <- blended_root(whitening, stretch, if (one_time) stretch$share else 0)
  log_volume <- c(determinant(root)$modulus)
  if (one_time || stretch$share[1L] == 0) {
    return(list(points = scores %*% solve(root, whitening$axes, tol = 0), log_jacobian = -log_volume))
  }
  # In the common axes of two roots their blend is diagonal, so each row can have its own share.
  factor <- backsolve(chol(root), diag(ncol(root)))
  common <- eigen(crossprod(factor, whitening$roots[[stretch$after]] %*% factor), symmetric = TRUE)
  factor <- factor %*% common$vectors
  stretches <- 1 + outer(stretch$share, pmax(common$values, 0) - 1)
  points <- scores %*% factor / stretches
  list(points = points %*% crossprod(factor, whitening$axes), log_jacobian = -log_volume - rowSums(log(stretches)))
}

# The default network knows snapshots by rank alone, so close ones can differ and distant ones agree. Damping the
# faster cosines makes it learn slow change first.
rank_features <- function(count) {
  waves <- seq_len(min(count - 1L, 16L))
  cos(pi * outer(waves, (seq_len(count) - 0.5) / count)) / sqrt(waves)
}

# Groups for C: runs of `sizes` rows at each of `times`. The default network runs only at the times it was trained on,
# and C blends its splines between them. The paper's reads the time itself.
flow_groups <- function(points, sizes, times, knots, preset) {
  place <- locate_times(times, knots)
  groups <- list(points = points, sizes = as.integer(sizes))
  if (identical(preset, "default")) {
    features <- rank_features(length(knots))[, c(rbind(place$before, place$after))]
    return(c(groups, list(features = features, shares = place$share)))
  }
  c(groups, list(features = rep((place$held - knots[1L]) / diff(range(knots)), each = 2L), shares = 0 * times))
}

# The network takes the first `cols` axes as its `points`. The others are standard normal already, so their log density
# joins the `log_jacobian`.
network_input <- function(whitening, scores, stretch, cols) {
  white <- whiten_scores(whitening, scores, stretch)
  others <- white$points[, -seq_len(cols), drop = FALSE]
  list(
    points = white$points[, seq_len(cols), drop = FALSE],
    log_jacobian = white$log_jacobian - (rowSums(others^2) + ncol(others) * log(2 * pi)) / 2
  )
}

# -> list(log_density, noise: that of the network's axes)
scores_to_noise <- function(fit, scores, stretch) {
  input <- network_input(fit$whitening, scores, stretch, fit$network$cols)
  runs <- rle(rep_len(stretch$times, nrow(scores)))
  groups <- flow_groups(input$points, runs$lengths, runs$values, fit$times, fit$control$preset)
  result <- .Call(C_flow_densities, fit$network, groups, thread_count())
  result$log_density <- result$log_density + input$log_jacobian
  result
}

# Some `columns` of the image of `noise` at the stretch's one time.
noise_to_scores <- function(fit, noise, stretch, columns = seq_len(ncol(noise))) {
  shaped <- seq_len(fit$network$cols)
  root <- crossprod(fit$whitening$axes, blended_root(fit$whitening, stretch)[, columns, drop = FALSE])
  scores <- matrix(0, nrow(noise), length(columns))
  for (rows in row_blocks(nrow(noise), ncol(noise))) {
    z <- noise[rows, , drop = FALSE]
    groups <- flow_groups(z[, shaped, drop = FALSE], nrow(z), stretch$times, fit$times, fit$control$preset)
    z[, shaped] <- .Call(C_flow_draws, fit$network, groups, thread_count())
    scores[rows, ] <- z %*% root
  }
  scores
}
