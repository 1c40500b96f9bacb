# Fitting a flow: the shared stages, then the network.

most_flow_columns <- 500L

# Everything after reading, so that a refit needs no call. `support` is the user's argument.
fit_spline_flow <- function(snapshots, support = NULL, control = spline_flow_control()) {
  check_model_columns(snapshots$schema, most_flow_columns, "a spline flow")
  distinct <- distinct_samples(points_at_pool_times(snapshots, support), snapshots$weights)
  inputs <- learn_numbers(
    distinct$points, distinct$weights, support, snapshots$schema, snapshots$times, series = TRUE,
    least_mass = large_mass
  )
  if (length(inputs[["groups"]]$columns) > 0L) inputs <- with_conditioning(with_flow_margins(inputs))
  fit <- list(
    call = NULL, times = snapshots$times, clock = snapshots$clock, schema = snapshots$schema, support = inputs$support,
    support_given = support, control = control, data = snapshots, sizes = vapply(snapshots$points, nrow, 1L),
    span = snapshots$span, pooled = !is.null(snapshots$row_times), na.action = snapshots$na.action,
    free_columns = length(inputs$support$free)
  )
  fit$groups <- inputs[["groups"]]
  fit$conditioning <- inputs[["conditioning"]]
  if (!is.null(fit[["conditioning"]])) {
    fit$number_track <- new_track(lapply(fit$conditioning$samples, `[[`, "margins"), bounded_columns(fit$support))
    inputs$support <- list(continuous = TRUE, free = seq_len(fit$free_columns))
    inputs$log_jacobians <- lapply(seq_along(fit$times), function(k) {
      to_core(fit, inputs$numbers[[k]], inputs$labels[[k]], k, jacobian = TRUE)$log_jacobian +
        label_log_probability(fit$groups, inputs$labels[[k]], fit$times[k])
    })
  }
  new_fit(if (fit$free_columns > 0L) with_flow(fit, inputs) else fit, "spline_flow")
}

# Among the free columns.
bounded_columns <- function(support) {
  which(vapply(rules_at(support, NULL)[support$free], function(rule) any(is.finite(rule_range(rule))), NA))
}

# The whitening, with its axes turned so that the `cols` which the network needs come first. In the plane, training
# finds the directions by itself. -> list(whitening, cols, shaped: whether any axis is clearly not normal noise)
turned_whitening <- function(scores, weights, sizes) {
  cols <- ncol(scores[[1L]])
  roots <- correlation_roots(scores, weights, sizes)
  samples <- shape_samples(scores, weights, sizes, roots)
  axes <- if (cols > 2L) learn_axes(samples, principal_directions(roots, sizes)) else diag(cols)
  evidence <- shape_evidence(lapply(samples, `%*%`, axes))
  chosen <- if (cols > 2L) network_axes(evidence, sum(sizes)) else seq_len(cols)
  whitening <- list(axes = axes[, union(chosen, seq_len(cols)), drop = FALSE], roots = roots)
  list(whitening = whitening, cols = length(chosen), shaped = any(evidence > 0))
}

# The fit with a whitening and a network for the scores under `margins`. `seed` fixes which rows are held out.
trained_flow <- function(fit, inputs, margins, seed) {
  knots <- fit$times
  cols <- fit$free_columns
  sizes <- snapshot_sizes(inputs)
  runs <- Map(run_margins, inputs$points, margins, TRUE, TRUE)
  turned <- if (fit$control$preset == "default") {
    turned_whitening(lapply(runs, `[[`, "points"), inputs$weights, sizes)
  } else {
    list(whitening = list(axes = diag(cols), roots = rep(list(diag(cols)), length(knots))), cols = cols, shaped = TRUE)
  }
  standard <- Map(function(run, time, earlier) {
    input <- network_input(turned$whitening, run$points, new_stretch(time, knots), turned$cols)
    replace(input, "log_jacobian", list(earlier + input$log_jacobian - run$log_slopes))
  }, runs, knots, inputs[["log_jacobians"]] %||% 0)
  settings <- flow_settings(fit$control, vapply(inputs$points, nrow, 1L), turned$cols, sum(sizes), turned$shaped)
  trained <- with_simulation_seed(seed, train_flow(standard, inputs$weights, sizes, knots, settings))
  c(fit, turned["whitening"], trained, list(track = list(margins = margins)))
}

# A constant that was declared continuous has unbounded likelihood, unless it is spread over its narrow margin.
blur_constants <- function(points, margins) {
  profile <- .Call(C_profile_columns, list(points))
  flat <- which(profile$min == profile$max)
  if (length(flat) > 0L) points[, flat] <- from_scores(normal_matrix(nrow(points), length(flat)), margins[flat])
  points
}

# The held-out loss at the first check, and at its least.
held_out_losses <- function(fit) c(fit$history$held_out[1L], min(fit$history$held_out, Inf))

# Adds the track, whitening and network for `inputs` from the shared stages.
with_flow <- function(fit, inputs) {
  seed <- sample.int(.Machine$integer.max, 1L)
  if (fit$control$preset != "default") {
    flow <- trained_flow(fit, inputs, range_margins(inputs$points), seed)
    flow$track <- replace(new_track(inputs$margins, seq_len(fit$free_columns)), "margins", flow$track["margins"])
    return(flow)
  }
  margins <- flow_margins(inputs)
  inputs$points <- Map(blur_constants, inputs$points, margins)
  flow <- trained_flow(fit, inputs, margins, seed)
  # Clusters and thin sheets show in several margins at once, and curves then bend what was simple. So where the network
  # had much to learn, a second one is tried without them, unless there is a limit on time.
  busy <- isTRUE(-diff(held_out_losses(flow)) > large_gain(fit$free_columns)) && is.null(fit$control$seconds)
  straight <- if (busy) straightened_margins(margins, inputs)
  other <- if (!is.null(straight)) trained_flow(fit, inputs, straight, seed)
  if (!is.null(other) && held_out_losses(other)[2L] < held_out_losses(flow)[2L]) flow <- other
  calibrated <- lapply(seq_along(margins), calibrated_margins, flow, inputs, margins)
  flow$track <- replace(new_track(margins, bounded_columns(inputs$support)), "margins", list(calibrated))
  flow
}

# The margins of snapshot `k`, calibrated to the `wanted` ones unless it is small. Where the rows lie along a thin
# sheet, even a slight change of each column would take the draws off it, so a large loss of likelihood is refused.
calibrated_margins <- function(k, fit, inputs, wanted) {
  stretch <- new_stretch(fit$times[k], fit$times)
  points <- inputs$points[[k]]
  # Four draws a row, within a fixed budget, leave the margins less noise than the data have.
  count <- min(clamp(4L * nrow(points), c(4000L, 40000L)), 1e6 %/% ncol(points))
  before <- fit$track$margins[[k]]
  # A column with under a twentieth of its variance on the network's axes is all but normal still.
  loadings <- fit$whitening$roots[[k]] %*% fit$whitening$axes[, seq_len(fit$network$cols), drop = FALSE]
  bent <- which(rowSums(loadings^2) > 0.05)
  if (fit$training$kept_step == 0L || nrow(points) < self_sufficient_rows || length(bent) == 0L) return(before)
  draws <- noise_to_scores(fit, normal_matrix(count, ncol(points)), stretch, bent)
  after <- replace(before, bent, calibrate_margins(before[bent], draws, wanted[[k]][bent]))
  if (identical(after, before)) return(before)
  some <- evenly_spaced(nrow(points), 2000L)
  likelihoods <- vapply(list(before, after), function(margins) {
    run <- run_margins(points[some, , drop = FALSE], margins, TRUE, jacobian = TRUE)
    log_density <- scores_to_noise(fit, run$points, stretch)$log_density - run$log_slopes
    weighted_means(cbind(log_density), inputs$weights[[k]][some])
  }, 1)
  if (isTRUE(diff(likelihoods) > -large_gain(ncol(points)))) after else before
}
