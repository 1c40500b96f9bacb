# A fitted ept(), from the door to its rows. Sample 1 is the target and sample 2 any source. Particles move in the
# working space: each sample's scores by the outlines of its margins, whitened if it has a `whitening`.

#' @export
open_model.ept <- function(fit, arg = "fit") {
  fit <- check_fit(upgrade_fit(fit), c("flow", "margins", "whitening", "support", "schema", "divergence"))
  for (field in c("flow", "margins", "whitening", "support")) if (!is.list(fit[[field]])) stop_damaged(field)
  check_schema(fit$schema)
  if (length(fit$whitening) != length(fit$margins)) stop_damaged("whitening")
  if (!is.null(fit[["calibration"]]) && !is.list(fit$calibration)) stop_damaged("calibration")
  touch_up <- fit[["touch_up"]]
  if (!is.null(touch_up) && (!is.list(touch_up) || length(touch_up$maps) != 1L)) stop_damaged("touch_up")
  if (!is.list(fit$flow$networks)) stop_damaged("networks")
  if (!isTRUE(fit$divergence %in% names(divergences))) stop_damaged("divergence")
  fit
}

has_source <- function(fit) length(fit$margins) == 2L

# From a sample's continuous scale to the working space, and from there to the target's.
to_working <- function(fit, points, sample) {
  scores <- to_scores(points, margins_at(fit, sample))
  if (is.null(fit$whitening[[sample]])) scores else whiten(scores, fit$whitening[[sample]])
}

from_working <- function(fit, points) {
  check_finite_result(points)
  if (!is.null(fit$whitening[[1L]])) points <- colour(points, fit$whitening[[1L]])
  check_finite_result(from_scores(points, margins_at(fit, 1L)))
}

# From the working space to the target's continuous scale, through whichever corrections follow the flow: a generator's
# affine `closing`, the `touch_up`, and the `calibration` of each column onto the target's margin.
finish_points <- function(fit, points) {
  if (!is.null(fit[["closing"]])) points <- whiten(points, fit$closing)
  points <- from_working(fit, points)
  if (!is.null(fit[["touch_up"]])) points <- carry(points, fit$touch_up$maps, fit$touch_up$units)[[1L]]
  if (is.null(fit[["calibration"]])) return(points)
  from_scores(to_scores(points, fit$calibration[["from"]]), fit$calibration[["to"]])
}

# Points of the working space as rows of the target.
as_target <- function(fit, points, finished = FALSE, released = NULL) {
  points <- from_continuous(if (finished) finish_points(fit, points) else from_working(fit, points), fit$support, 1L, released)
  if (ncol(points) != length(fit$schema$names)) stop_damaged("schema")
  dimnames(points) <- list(NULL, fit$schema$names)
  points
}

# The part of a fit's flow that takes the given steps.
flow_steps <- function(fit, steps) {
  flow <- fit$flow
  if (any(lengths(flow$networks[steps]) == 0L)) {
    stop_mongeflow(
      "networks", "this fit kept the networks of steps 1, 2, 4, ... only. Use fitted() for its particles, or fit it ",
      "again with `keep_networks = TRUE` in ept_control()."
    )
  }
  for (field in c("networks", "sizes", "reaches")) flow[[field]] <- flow[[field]][steps]
  flow
}

move_points <- function(flow, x) .Call(C_move_points, flow, x, thread_count(), progress_listener("Moving points"))

# Carries points of the working space, or of a generator's latent space, to rows of the target: all the way, or as far
# as `step`.
follow_flow <- function(fit, points, step = NULL, released = NULL) {
  steps <- if (is.null(step)) length(fit$flow$networks) else step
  if (!is.null(fit$latent)) {
    points <- evaluate_networks(fit$flow$networks, fit$flow$widths, points)$output
  } else if (steps > 0L) {
    points <- move_points(flow_steps(fit, seq_len(steps)), points)
  }
  as_target(fit, points, is.null(step), released)
}

# The number of columns of the normal sample from which a fit without a source starts.
normal_width <- function(fit) {
  width <- fit$flow$widths[1L]
  if (!is.integer(width) || !isTRUE(width >= 1L && width <= size_limits[["columns"]])) stop_damaged("widths")
  width
}

draw_ept <- function(fit, count) {
  if (!has_source(fit)) return(follow_flow(fit, normal_matrix(count, normal_width(fit))))
  particles <- kept_sample(fit, "particles")
  take_rows(particles$points, sample.int(nrow(particles$points), count, TRUE, particles$weights))
}

# What one step's network says at `points`, given as rows of the target.
step_field <- function(fit, points, type, step) {
  if (!is.null(fit$latent)) stop_mongeflow("argument", "a fit with a generator keeps no ratios or velocities.")
  if (step < 1L) stop_mongeflow("argument", "the ratio and the velocity belong to a step, and `step` is 0.")
  flow <- flow_steps(fit, step)
  x <- to_working(fit, to_continuous(points, fit$support, "centre", 1L), 1L)
  if (type == "ratio") {
    output <- evaluate_networks(flow$networks, flow$widths, x)$output[, 1L]
    return(switch(fit$divergence, l2 = output, chi_square = pmax(output, 0), exp(pmin(output, 500))))
  }
  flow[c("sizes", "reaches")] <- list(1, Inf)
  velocity <- move_points(flow, x) - x
  if (!is_number(flow$speed)) stop_damaged("speed")
  # The margins are smooth, so a small difference gives their derivative.
  positions <- from_working(fit, x)
  velocity <- (from_working(fit, x + 1e-4 * velocity) - positions) / 1e-4 * flow$speed
  velocity_from_continuous(velocity, positions, fit$support)
}
