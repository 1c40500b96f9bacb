# Fitting and running the maps that ppmm() and dppmm() share. Points here are in the continuous space of the support.

range_scaling <- function(points) {
  profile <- .Call(C_profile_columns, points)
  low <- apply(profile$min, 2L, min)
  half <- apply(profile$max, 2L, max) / 2 - low / 2
  list(centre = low + half, scale = replace(half, half == 0, 1))
}

check_scale <- function(scale, control, default) {
  if (is.null(scale)) return(if (identical(control$preset, "published")) "range" else default)
  if (isTRUE(scale) || isFALSE(scale)) return(if (scale) "robust" else "none")
  check_choice(scale, c("robust", "range", "none"))
}

# Without scaling, all columns still share one factor, which changes no map and keeps squares from overflowing.
map_units <- function(points, weights, scale, control) {
  if (ncol(points[[1L]]) == 0L) return(list(centre = double(), scale = double()))
  if (scale == "range") return(range_scaling(points))
  units <- robust_scaling(points, weights)
  if (scale == "none") units$scale[] <- if (control$gaussian) 2^round(log2(max(units$scale))) else 1
  units
}

# The margins of each sample, if the maps are to work on normal scores.
map_margins <- function(points, weights, control) {
  if (control$gaussian) lapply(seq_along(points), function(k) fit_margins(points[[k]], weights[[k]]))
}

# With `particles`, a first map leads to the first sample from that many draws from the base. Each map holds the
# scorings of its two ends, and has none if there are no `margins`.
fit_maps <- function(points, weights, units, control, particles = 0L, margins = map_margins(points, weights, control),
                     totalled = integer()) {
  count <- length(points) - (particles == 0L)
  if (length(units$scale) == 0L) return(rep(list(still_map), count))
  if (control$map == "kde" && is.null(margins)) check_kde_grid(points, units, control)
  steps <- affordable_steps(control, count, max(particles, vapply(points, nrow, 1L)))
  scorings <- lapply(seq_along(points), function(k) {
    if (!is.null(margins)) sample_scoring(points[[k]], weights[[k]], margins[[k]], totalled)
  })
  settings <- pursuit_settings(replace(control, "max_steps", steps), particles, !is.null(margins))
  maps <- .Call(C_fit_maps, points, weights, scorings, units, settings, progress_listener("Fitting maps"))
  if (steps < control$max_steps && any(is_capped(maps))) stop_too_many_steps(steps)
  Map(function(map, to) {
    if (is.null(map$potential) && to > 1L) map["departure"] <- scorings[to - 1L]
    c(map, list(arrival = scorings[[to]]))
  }, maps, utils::tail(seq_along(points), count))
}

pursuit_settings <- function(control, particles, has_margins) {
  settings <- unclass(control)
  for (part in names(control_choices)) settings[[part]] <- match(control[[part]], control_choices[[part]]) - 1L
  settings$particles <- particles
  c(settings, list(
    carried = particles > 0 && control$chain == "particles", margins = has_margins,
    refine = has_margins && control$stopping == "noise", threads = thread_count()
  ))
}

map_outcomes <- c("no evidence left", "settled", "step limit")

# The map for data whose every column is constant.
still_map <- list(
  outcome = 1L, trace = double(), cost = 0, excess = 0, difference = 0, within_noise = TRUE, stand_ins = 0L
)

# The points after each of `maps` in turn, or NULL where not `wanted`; then, with `jacobian`, the log Jacobians.
carry <- function(points, maps, units, wanted = TRUE, inverse = FALSE, jacobian = FALSE, from_base = FALSE) {
  if (ncol(points) == 0L && length(units$scale) == 0L) return(rep(list(points), length(maps)))
  request <- list(
    wanted = rep_len(as.integer(wanted), length(maps)), inverse = inverse, jacobian = jacobian, from_base = from_base,
    threads = thread_count()
  )
  .Call(C_carry, points, maps, units, request)
}

map_table <- function(maps) {
  field <- function(name, type) {
    values <- lapply(maps, function(map) if (is.list(map)) map[[name]])
    if (!all(lengths(values) == 1L) || typeof(unlist(values)) != type) stop_damaged(name)
    unlist(values)
  }
  outcome <- field("outcome", "integer")
  data.frame(
    steps = vapply(maps, function(map) length(map$trace), 1L), stopped = map_outcomes[match(outcome, 1:3)],
    moved = field("cost", "double"), excess = field("excess", "double"), difference = field("difference", "double"),
    within_noise = field("within_noise", "logical"), scott_stood_in = field("stand_ins", "integer")
  )
}
