# What the findings about movement share: the rows to carry, and the units in which to measure them.

open_path_model <- function(fit) {
  methods <- lapply(class(fit), utils::getS3method, f = "carry_points", optional = TRUE, envir = topenv())
  if (all(lengths(methods) == 0L)) stop_without_paths(fit)
  open_snapshot_model(fit)
}

# The fit's snapshots or, if it did not keep them, draws of the same sizes in their place.
snapshots_or_draws <- function(fit) {
  if (!is.null(fit[["data"]])) return(training_snapshots(fit))
  sizes <- fit[["sizes"]]
  if (!is.integer(sizes) || length(sizes) != length(fit$times) || !isTRUE(all(sizes > 0L))) stop_damaged("sizes")
  check_output_size(sum(as.double(sizes)), length(fit$schema$names))
  list(
    points = Map(function(size, time) draw_snapshots(fit, size, time)[[1L]], sizes, fit$times), times = fit$times,
    clock = fit$clock, schema = fit$schema, rows = unname(split(seq_len(sum(sizes)), rep(seq_along(sizes), sizes))),
    n_input = sum(sizes)
  )
}

snapshot_masses <- function(data, k) row_weights(list(points = data$points[[k]], weights = data$weights[[k]]))

# From `least` to about `most` of `rows`: a random few of many, or each of a few repeated, since a path may be random.
rows_to_carry <- function(rows, least, most) {
  if (length(rows) > most) rows[sample.int(length(rows), most)] else rep(rows, ceiling(least / length(rows)))
}

resampled_model <- function(fit, data) {
  suppressWarnings(refit_model(fit, resample_snapshots(data, resampling_design(data, NULL))))
}

# Whether each column is a category whose levels have no order.
is_nominal <- function(schema) {
  vapply(seq_along(schema$names), function(j) !is.null(schema$levels[[j]]) && !is.ordered(schema$levels[[j]]), NA)
}

# Each column's standard deviation within the snapshots, which movement does not inflate. A column that is constant in
# each takes that between them. Two rows differ by a mean square of twice the variance, and likewise for a category,
# where a change counts 1.
within_spreads <- function(data) {
  nominal <- which(is_nominal(data$schema))
  moments <- lapply(seq_along(data$points), function(k) {
    points <- thin_rows(data$points[[k]], 2e4, data$weights[[k]])
    # From the first row, so that a constant has a variance of exactly zero.
    gaps <- points - by_column(points[1L, ], points)
    variances <- colMeans((gaps - by_column(colMeans(gaps), gaps))^2)
    for (j in nominal) variances[j] <- (1 - sum(proportions(tabulate(points[, j]))^2)) / 2
    list(first = points[1L, ], variances = variances)
  })
  stack <- function(part) do.call(rbind, lapply(moments, `[[`, part))
  within <- sqrt(colMeans(stack("variances")))
  unname(ifelse(within > 0, within, apply(stack("first"), 2L, stats::sd)))
}

# -> list(scale: what to divide each column by; moving: the columns that can change along a path; name: the unit's).
movement_units <- function(fit, data, scale) {
  spreads <- within_spreads(data)
  moving <- setdiff(which(spreads > 0), fit$schema[["given"]])
  if (is.null(scale)) scale <- !identical(fit[["scale"]], "none") && !shares_unit(data$points, fit$schema)
  if (isTRUE(scale)) return(list(scale = spreads, moving = moving, name = "standard deviations within snapshots"))
  if (isFALSE(scale)) return(list(scale = rep(1, length(spreads)), moving = moving, name = "the data's units"))
  if (!is.null(names(scale))) scale <- scale[fit$schema$names]
  if (!is.numeric(scale) || length(scale) != length(spreads) || !all(is.finite(scale), scale > 0)) {
    stop_argument("scale", "NULL, TRUE, FALSE or a positive number for each of the fit's columns", scale)
  }
  list(scale = unname(scale), moving = moving, name = "units of `scale`")
}

# The change in each column from `before` to `after`: for a category with no order, whether there was one.
column_changes <- function(before, after, schema) {
  changes <- after - before
  nominal <- is_nominal(schema)
  changes[, nominal] <- changes[, nominal] != 0
  changes
}

# The rows that stand for snapshot `k` in a mean over paths -> list(points, weights). With 5,000 the mean's own error is
# near 1%; wide rows hold more numbers each, so fewer do.
interval_starts <- function(data, k) {
  points <- data$points[[k]]
  rows <- rows_to_carry(seq_len(nrow(points)), min(5000, 2e4 / ncol(points)), max(5000, 2e5 %/% ncol(points)))
  list(points = points[rows, , drop = FALSE], weights = snapshot_masses(data, k)[rows])
}
