# What a fit of maps refuses, and the warning at its limit of steps.

# A fit holds several matrices of columns x columns for each map, and factorising one cannot be interrupted.
most_map_columns <- 1000

check_map_columns <- function(schema) check_model_columns(schema, most_map_columns, "a map")

# A kernel map's grid spans both samples. With fewer than four cells under the middle 80% of either, a quantile can be
# out by a third of a standard deviation.
check_kde_grid <- function(points, units, control) {
  profile <- .Call(C_profile_columns, points)
  for (k in seq_along(points)) {
    pair <- if (k == 1L) seq_len(min(length(points), 2L)) else k - 1:0
    span <- apply(profile$max[pair, , drop = FALSE], 2L, max) - apply(profile$min[pair, , drop = FALSE], 2L, min)
    some <- take_rows(points[[k]], some_rows(nrow(points[[k]]), 1000L))
    bulk <- apply(some, 2L, function(values) diff(stats::quantile(values, c(0.1, 0.9), names = FALSE)))
    needed <- max(0, (4 * (span + 2 * control$padding * units$scale) / bulk)[bulk > 0])
    if (needed <= control$bins) next
    stop_mongeflow(
      "limit", "the grid of ", format_count(control$bins), " points is too coarse: most of a sample lies within a few ",
      "of them, as when it has outliers. It would need about ", format_count(signif(needed, 2L)), ". Raise `bins` in ",
      "ppmm_control(), transform the data, or use the default preset."
    )
  }
}

# The most steps that each of `count` maps could hold, up to `max_steps`. A spline's steps are small, but the others
# keep two numbers for each particle or each half of a grid cell.
affordable_steps <- function(control, count, rows) {
  knots <- switch(control$map, spline = 0, sort = rows, kde = 2 * control$bins)
  steps <- clamp(floor(size_limits[["output"]] / (2 * knots * count)), c(1, control$max_steps))
  if (steps < control$max_steps && control$tolerance == 0) stop_too_many_steps(steps)
  steps
}

stop_too_many_steps <- function(affordable) {
  stop_mongeflow(
    "limit", "a fit of more than ", format_count(affordable), " such steps a map could not be held in memory. In ",
    "ppmm_control(), lower `max_steps` or raise `tolerance`."
  )
}

is_capped <- function(maps) map_outcomes[vapply(maps, `[[`, 1L, "outcome")] == "step limit"

# `labels` names each map for the user.
warn_if_capped <- function(maps, control, labels) {
  if (!any(is_capped(maps))) return(maps)
  warn_mongeflow(
    "steps", "the limit of ", format_count(control$max_steps), " steps was reached before convergence, in the map ",
    first_few(labels[is_capped(maps)]), ". In ppmm_control(), raise `max_steps`",
    if (control$stopping == "movement") " or `tolerance`", "."
  )
  maps
}
