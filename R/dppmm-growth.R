# Known growth. Over an interval a line grows by the mean of its rates at the two ends (the trapezoid rule). So each map
# joins its first snapshot, weighted by the growth of half an interval, to its second with that much growth taken away.
# Those weighted samples are numbered after the snapshots: first all that maps leave, then all that they arrive at.

leaving_sample <- function(fit, snapshot) snapshot + if (is.null(fit[["growth"]])) 0L else length(fit$times)

arriving_sample <- function(fit, snapshot) snapshot + if (is.null(fit[["growth"]])) 0L else 2L * length(fit$times) - 2L

# For each weighted sample, list(snapshot, factors), with a factor for each row.
growth_factors <- function(snapshots) {
  earlier <- seq_along(snapshots$times[-1L])
  Map(c(earlier, earlier + 1L), c(diff(snapshots$times), -diff(snapshots$times)) / 2, f = function(snapshot, time) {
    logs <- snapshots$growth[[snapshot]] * time
    list(snapshot = snapshot, factors = pmax(exp(logs - max(logs)), 1e-100))
  })
}

with_grown_samples <- function(samples, grown) {
  weights <- samples$weights %||% lapply(samples$points, function(x) rep(1, nrow(x)))
  list(
    points = c(samples$points, samples$points[vapply(grown, `[[`, 1L, "snapshot")]),
    weights = c(weights, lapply(grown, function(sample) normalise_weights(weights[[sample$snapshot]] * sample$factors)))
  )
}

# What drawing needs: a map from the base to each later snapshot, and some rows of each weighted sample with their
# factors, relative to the mean of those with the same given values.
learn_growth <- function(inputs, snapshots, grown, control) {
  groups <- inputs[["groups"]]
  rates <- lapply(grown, function(sample) {
    points <- snapshots$points[[sample$snapshot]]
    weights <- snapshots$weights[[sample$snapshot]] %||% rep(1, nrow(points))
    cells <- rep(1L, nrow(points))
    if (!is.null(groups)) cells <- distinct_rows(profile_codes(groups, split_labels(groups, points)))$cells
    means <- weight_at(cells, max(cells), weights * sample$factors) / weight_at(cells, max(cells), weights)
    some <- some_rows(nrow(points), 5000L)
    list(points = points[some, , drop = FALSE], factors = (sample$factors / means[cells])[some])
  })
  bases <- lapply(seq_along(snapshots$times)[-1L], function(k) {
    map_chain(some_samples(inputs, k), control, nrow(snapshots$points[[k]]))[[1L]]
  })
  list(rates = rates, bases = bases)
}

# The factor of a weighted `sample` at `points`: the mean of ten neighbours'.
growth_factor_at <- function(fit, sample, points) {
  rates <- fit$growth$rates[[sample - length(fit$times)]]
  nearest <- nearest_alike(rates$points, points, fit$schema, 10L)
  colMeans(matrix(rates$factors[nearest], nrow(nearest)))
}
