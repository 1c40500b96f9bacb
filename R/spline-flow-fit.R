# Fitting a flow: the shared stages, then the network.

most_flow_columns <- 500L

# Everything after reading, so that a refit needs no call. `support` is the user's argument.
fit_spline_flow <- function(snapshots, support = NULL, control = spline_flow_control()) {
  check_model_columns(snapshots$schema, most_flow_columns, "a spline flow")
  distinct <- distinct_samples(points_at_pool_times(snapshots, support), snapshots$weights)
  inputs <- learn_conditional_transform(
    distinct$points, distinct$weights, support, snapshots$schema, snapshots$times, series = TRUE, least_mass = large_mass
  )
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

# The whitening, with its axes turned so that the `cols` which the network needs come first. In the plane, training finds
# the directions by itself. -> list(whitening, cols, shaped: whether any axis is clearly not normal noise)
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

# Adds the track, whitening and network for `inputs` from the shared stages.
with_flow <- function(fit, inputs) {
  knots <- fit$times
  cols <- fit$free_columns
  sizes <- snapshot_sizes(inputs)
  is_default <- fit$control$preset == "default"
  margins <- if (is_default) flow_margins(inputs) else range_margins(inputs$points)
  runs <- Map(run_margins, inputs$points, margins, TRUE, TRUE)
  turned <- if (is_default) {
    turned_whitening(lapply(runs, `[[`, "points"), inputs$weights, sizes)
  } else {
    list(whitening = list(axes = diag(cols), roots = rep(list(diag(cols)), length(knots))), cols = cols, shaped = TRUE)
  }
  stretches <- lapply(knots, new_stretch, knots)
  standard <- Map(function(run, stretch, earlier) {
    input <- network_input(turned$whitening, run$points, stretch, turned$cols)
    replace(input, "log_jacobian", list(earlier + input$log_jacobian - run$log_slopes))
  }, runs, stretches, inputs[["log_jacobians"]] %||% 0)
  settings <- flow_settings(fit$control, vapply(inputs$points, nrow, 1L), turned$cols, sum(sizes), turned$shaped)
  fit <- c(fit, turned["whitening"], train_flow(standard, inputs$weights, sizes, knots, settings))
  fit$track <- new_track(if (is_default) margins else inputs$margins, if (is_default) bounded_columns(inputs$support) else seq_len(cols))
  fit$track$margins <- margins
  if (is_default && fit$training$kept_step > 0L) {
    fit$track$margins <- lapply(stretches, calibrated_margins, fit, inputs)
  }
  fit
}

# The margins of one snapshot, calibrated unless it is small.
# Where the rows lie along a thin sheet, even a slight change of each
# column would take the draws off it. So they stay as they were if it costs more than ten times what ends training.
calibrated_margins <- function(stretch, fit, inputs) {
  k <- stretch$snapshot
  points <- inputs$points[[k]]
  # Four draws a row, within a fixed budget, leave the margins less noise than the data have.
  count <- min(clamp(4L * nrow(points), c(4000L, 40000L)), 1e6 %/% ncol(points))
  before <- fit$track$margins[[k]]
  # A column with under a twentieth of its variance on the network's axes is all but normal still.
  loadings <- fit$whitening$roots[[k]] %*% fit$whitening$axes[, seq_len(fit$network$cols), drop = FALSE]
  bent <- which(rowSums(loadings^2) > 0.05)
  if (nrow(points) < self_sufficient_rows || length(bent) == 0L) return(before)
  draws <- noise_to_scores(fit, normal_matrix(count, ncol(points)), stretch, bent)
  after <- replace(before, bent, calibrate_margins(before[bent], draws))
  if (identical(after, before)) return(before)
  some <- evenly_spaced(nrow(points), 2000L)
  likelihoods <- vapply(list(before, after), function(margins) {
    run <- run_margins(points[some, , drop = FALSE], margins, TRUE, jacobian = TRUE)
    weighted_means(cbind(scores_to_noise(fit, run$points, stretch)$log_density - run$log_slopes), inputs$weights[[k]][some])
  }, 1)
  if (isTRUE(diff(likelihoods) > -10 * least_gain(ncol(points)))) after else before
}
