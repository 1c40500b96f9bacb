check_ept_fit <- function(fit, needs = character()) {
  check_fit(fit, c("flow", "spaces", "support", "schema", "divergence", needs))
  for (field in c("flow", "spaces", "support", "schema")) if (!is.list(fit[[field]])) stop_damaged(field)
  if (!is.character(fit$schema$names) || length(fit$schema$names) != length(fit$support$names)) stop_damaged("schema")
  touch_up <- fit[["touch_up"]]
  if (!is.null(touch_up) && (!is.list(touch_up) || length(touch_up$maps) != 1L)) stop_damaged("touch_up")
  if (!is.list(fit$flow$networks)) stop_damaged("networks")
  if (!isTRUE(fit$divergence %in% names(divergences))) stop_damaged("divergence")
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
finish_points <- function(fit, points, step = NULL) {
  steps <- if (is.null(step)) length(fit$flow$networks) else step
  if (!is.null(fit$latent)) {
    points <- close_generated(evaluate_networks(fit$flow$networks, fit$flow$widths, points)$output, fit$flow$closing)
  } else if (steps > 0L) {
    points <- move_points(flow_steps(fit, seq_len(steps)), points)
  }
  as_target(fit, points, if (is.null(step)) fit[["touch_up"]])
}

# The number of columns of the normal sample from which a fit without a source starts.
normal_width <- function(fit) {
  width <- fit$flow$widths[1L]
  if (!is.integer(width) || !isTRUE(width >= 1L && width <= size_limits[["columns"]])) stop_damaged("widths")
  width
}

# What one step's network says at `points`, given as rows of the target.
step_field <- function(fit, points, type, step) {
  if (!is.null(fit$latent)) stop_mongeflow("argument", "a fit with a generator keeps no ratios or velocities.")
  if (step < 1L) stop_mongeflow("argument", "the ratio and the velocity belong to a step, and `step` is 0.")
  flow <- flow_steps(fit, step)
  space <- fit$spaces$target
  x <- enter_space(to_continuous(points, fit$support, "centre", 1L), space)
  if (type == "ratio") {
    output <- evaluate_networks(flow$networks, flow$widths, x)$output[, 1L]
    return(switch(fit$divergence, l2 = output, chi_square = pmax(output, 0), exp(pmin(output, 500))))
  }
  flow[c("sizes", "reaches")] <- list(1, Inf)
  velocity <- move_points(flow, x) - x
  if (!is_number(flow$speed)) stop_damaged("speed")
  # Leaving the space is linear but for the far tails, so a small difference gives its derivative.
  positions <- leave_space(x, space)
  velocity <- (leave_space(x + 1e-4 * velocity, space) - positions) / 1e-4 * flow$speed
  velocity_from_continuous(velocity, positions, fit$support)
}

#' Transport and simulate with Euler particle transport
#'
#' `fitted()` gives the particles where the fit left them, `predict()` carries other points along the same steps, and
#' `simulate()` carries new normal points, which gives new draws from the target.
#'
#' @param object A fit from [ept()].
#' @param newdata A vector, matrix or data frame. For `type = "points"`, it holds points of the source: rows like
#'   those of `source` if the fit had one, and otherwise standard normal values, with a column for each of the
#'   generator's inputs or of the target's freely varying columns. Otherwise it holds points like the target's.
#' @param type `"points"` transports. `"ratio"` gives one step's estimate of the particles' density over the target's;
#'   for the L2 divergence, their difference over the uniform density on its box. `"velocity"` gives that step's
#'   velocity field, in the target's units.
#' @param step The step at which to stop, or whose ratio or velocity to give. The default is the last, which for
#'   points is followed by the fit's touch-up.
#' @param ties `"random"` splits tied values of a discrete source column at random, which reaches the target's
#'   frequencies. `"centre"` makes the result a function of the row.
#' @param nsim The number of rows to draw.
#' @param seed `NULL`, or a seed for these draws alone, as in [stats::simulate()].
#' @param ... Must be empty.
#' @return `fitted()` returns a matrix and `simulate()` a data frame, with the target's columns. `predict()` returns the
#'   same kind of container as `newdata`, or for ratios a number a row; rows with missing values give `NA`. For a fit
#'   with a `source`, `simulate()` draws from its particles, with replacement.
#' @examples
#' set.seed(1)
#' flow <- ept(rexp(2000), source = runif(2000))
#' cbind(estimate = predict(flow, c(0.25, 0.5, 0.75)), truth = qexp(c(0.25, 0.5, 0.75)))
#' @export
predict.ept <- function(object, newdata, type = c("points", "ratio", "velocity"), step = NULL,
                        ties = c("random", "centre"), ...) {
  check_dots_empty(...)
  check_ept_fit(object)
  type <- check_choice(type)
  ties <- check_choice(ties)
  if (!is.null(step) && !is.null(object$latent)) stop_mongeflow("argument", "a fit with a generator keeps no steps.")
  last <- length(object$flow$networks)
  if (!is.null(step)) step <- check_count(step, 0, last)
  if (missing(newdata)) {
    if (type != "points" || isTRUE(step != last)) stop_mongeflow("argument", "`newdata` is needed.")
    return(stats::fitted(object))
  }
  if (type == "points") return(transport_newdata(object, newdata, step, ties))
  read <- read_newdata(newdata, object$schema)
  field <- check_finite_result(step_field(object, read$points, type, c(step, last)[1L]))
  if (type == "ratio") restore_rows(field, read) else restore_container(field, read)
}

transport_newdata <- function(fit, newdata, step, ties) {
  if (!is.null(fit$spaces$source)) {
    read <- read_newdata(newdata, fit$schema)
    points <- enter_space(to_continuous(read$points, fit$support, ties, 2L), fit$spaces$source)
    return(restore_container(finish_points(fit, points, step), read))
  }
  width <- normal_width(fit)
  same_columns <- is.null(fit$latent) && width == length(fit$schema$names)
  read <- read_newdata(newdata, list(names = if (same_columns) fit$schema$names else paste0("V", seq_len(width))))
  labelled <- isTRUE(fit$schema$named) || read$container$kind == "frame" || !same_columns
  if (labelled) read$container$names <- fit$schema$names
  restore_container(finish_points(fit, read$points, step), read)
}

#' @rdname predict.ept
#' @importFrom stats fitted simulate
#' @export
fitted.ept <- function(object, ...) {
  check_dots_empty(...)
  check_ept_fit(object)
  input_rows(kept_sample(object, "particles"), object$schema)
}

#' @rdname predict.ept
#' @export
simulate.ept <- function(object, nsim = 1, seed = NULL, ...) {
  check_dots_empty(...)
  check_ept_fit(object)
  nsim <- check_count(nsim, 0)
  check_output_size(nsim, max(length(object$schema$names), normal_width(object)))
  with_simulation_seed(seed, {
    points <- if (is.null(object$spaces$source)) {
      finish_points(object, normal_matrix(nsim, normal_width(object)))
    } else {
      particles <- kept_sample(object, "particles")
      particles$points[sample.int(nrow(particles$points), nsim, TRUE, particles$weights), , drop = FALSE]
    }
    new_frame(matrix_columns(points, object$schema$names), nsim)
  })
}

#' Summarise Euler particle transport
#'
#' @param object,x A fit from [ept()], or its summary.
#' @param digits The number of significant digits to print.
#' @param ... Ignored by `print()`; must be empty in `summary()`.
#' @return A list of class `summary.ept`, which includes the number of `steps`, whether the fit `converged` on its
#'   held-out rows, and, if it kept its data, `moments`: a data frame of each column's mean and standard deviation in
#'   the target and in the particles.
#' @examples
#' set.seed(1)
#' summary(ept(faithful, control = ept_control(particles = 2000)))
#' @export
summary.ept <- function(object, ...) {
  check_dots_empty(...)
  check_ept_fit(object, c("history", "converged", "sizes"))
  moments <- lapply(stats::setNames(nm = names(object[["data"]])), function(name) {
    sample <- kept_sample(object, name)
    weighted_moments(sample$points, row_weights(sample))
  })
  table <- if (length(moments) > 0L) {
    data.frame(
      target_mean = moments$target$mean, particle_mean = moments$particles$mean,
      target_sd = sqrt(moments$target$variance), particle_sd = sqrt(moments$particles$variance),
      row.names = object$schema$names
    )
  }
  structure(c(object[c("divergence", "converged", "sizes")], list(
    names = object$schema$names, latent = object$latent, from_source = !is.null(object$spaces$source),
    steps = max(object$history$step), separation = final_separation(object$history),
    touch_up = if (!is.null(object[["touch_up"]])) map_table(object$touch_up$maps),
    support = format_support(object$support, c("target", "source")), moments = table
  )), class = "summary.ept")
}

ept_heading <- function(x) {
  origin <- if (x$from_source) "the source" else "a normal sample"
  if (!is.null(x$latent)) origin <- paste("a generator with", x$latent, "inputs")
  ending <- if (is.na(x$separation)) {
    "of a fixed size"
  } else if (x$converged) {
    "until the held-out rows were within noise"
  } else {
    paste("until the limit, with the held-out rows", signif(x$separation, 2L), "standard errors apart")
  }
  c(
    paste("Euler particle transport by the", divergences[[x$divergence]], "divergence"),
    paste0("Target: ", format_count(x$sizes[["target"]]), " rows of ", first_few(x$names, 10L)),
    paste0("Particles: ", format_count(x$sizes[["particles"]]), " from ", origin),
    paste0("Steps: ", format_count(x$steps), ", ", ending),
    if (!is.null(x$touch_up)) paste("Touch-up:", format_count(x$touch_up$steps), "steps of projection pursuit")
  )
}

#' @export
print.ept <- function(x, ...) {
  check_ept_fit(x)
  writeLines(ept_heading(summary(replace(x, "data", NULL))))
  invisible(x)
}

#' @rdname summary.ept
#' @export
print.summary.ept <- function(x, digits = 3L, ...) {
  writeLines(c(ept_heading(x), x$support))
  if (!is.null(x$moments)) {
    writeLines("")
    print(x$moments, digits = digits, max = 200L)
  }
  invisible(x)
}

#' @importFrom stats nobs
#' @export
nobs.ept <- function(object, ...) check_fit(object, "sizes")$sizes[["target"]]
