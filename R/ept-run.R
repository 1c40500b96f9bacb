# From the samples of ept() to a fitted flow.

most_kept_parameters <- 1e9

# The `target` and `source` in the coordinates where particles move, shuffled, and the `spaces` that lead there.
place_samples <- function(samples, support, control) {
  points <- Map(function(sample, k) to_continuous(sample$points, support, snapshot = k), samples, seq_along(samples))
  if (ncol(points$target) == 0L) stop_mongeflow("column", "every column is constant, so there is nothing to transport.")
  spaces <- Map(function(x, sample) learn_space(x, sample$weights, control$scale), points, samples)
  if (!is.null(samples$source)) spaces$source <- align_space(spaces$source, spaces$target)
  placed <- Map(shuffle_sample, Map(enter_space, points, spaces), lapply(samples, `[[`, "weights"))
  if (is.null(samples$source)) {
    check_output_size(control$particles, ncol(points$target))
    particles <- even_normal(control$particles, ncol(points$target))
    placed$source <- list(points = particles, order = seq_len(control$particles))
  }
  for (side in names(placed)) {
    placed[[side]]$held_out <- if (is.null(control$step_size)) min(nrow(placed[[side]]$points) %/% 5L, 2000L) else 0L
  }
  c(placed, list(spaces = spaces))
}

training_part <- function(sample) {
  part_of_sample(sample, sample$held_out + seq_len(min(nrow(sample$points) - sample$held_out, 5000L)))
}

ept_settings <- function(start, divergence, latent, control) {
  width <- ncol(start$target$points)
  training <- function(widths, batch_size, ...) {
    network_settings(widths, batch_size, control$learning_rate, control$optimiser, ...)
  }
  limits <- vapply(seq_len(width), function(j) range(start$target$points[, j], start$source$points[, j]), numeric(2L))
  margin <- (limits[2L, ] - limits[1L, ]) / 20
  selective <- is.null(control$step_size) && is.null(latent) && width > 2L
  size <- if (selective) effective_size(start$target$weights, nrow(start$target$points)) else Inf
  critic <- training(c(width, control$hidden, 1L), control$batch_size, control$preset == "published", size)
  if (selective) {
    critic <- start_along(critic, initial_directions(lapply(start[c("source", "target")], training_part), 32L))
  }
  settings <- c(critic, control[c("penalty", "updates", "steps")], list(
    divergence = match(divergence, names(divergences)) - 1L,
    # A generator follows only part of each move, and takes many more rounds to show progress.
    relaxation = if (is.null(latent)) 0.05 else 0.3, patience = if (is.null(latent)) 25L else 250L,
    keep_networks = control$keep_networks,
    frame_rows = min(nrow(start$source$points), 2000L, ceiling(1e5 / width)),
    lower = limits[1L, ] - margin, upper = limits[2L, ] + margin
  ))
  # The L2 network estimates the difference of the densities over the uniform density on the box.
  settings$speed <- if (divergence == "l2") 1 / prod(settings$upper - settings$lower) else 1
  settings$step_size <- if (is.null(control$step_size)) 0 else max(control$step_size * settings$speed, 1e-300)
  if (!is.null(latent)) {
    generator <- training(c(latent, control$generator_hidden, width), min(control$batch_size, control$particles), TRUE)
    settings$generator <- c(generator, control[c("cycles", "epochs")], list(memory = 0, memory_growth = 0))
    check_output_size(as.double(control$cycles) * control$steps, 100)
  } else if (control$keep_networks && control$steps * parameter_count(settings$widths) > most_kept_parameters) {
    stop_mongeflow("limit", "the networks of all steps could take over 4 GB. Use `latent`, or fewer `steps`.")
  }
  settings
}

run_ept <- function(start, divergence, latent, control, listener) {
  settings <- ept_settings(start, divergence, latent, control)
  run <- .Call(C_fit_ept, start$target, start$source, settings, thread_count(), listener)
  if (is.null(run) || !all(is.finite(run$particles))) {
    stop_diverged("In ept_control(), lower `learning_rate` or `step_size`, raise `penalty`, or change `scale`.")
  }
  sizes <- run$history[, 4L]
  moved <- sizes > 0
  run$flow <- list(
    networks = run$networks, widths = if (is.null(latent)) settings$widths else settings$generator$widths,
    divergence = settings$divergence, speed = settings$speed, sizes = sizes[moved], reaches = run$history[moved, 5L]
  )
  run$history <- data.frame(
    step = cumsum(moved), loss = run$history[, 1L], gradient_norm = run$history[, 2L],
    separation = if (is.null(control$step_size)) run$history[, 3L] else NA_real_,
    step_size = if (is.null(control$step_size)) sizes else control$step_size
  )
  if (!is.null(latent) && is.null(control$step_size)) {
    run$flow$closing <- closing_map(run$flow, start$target)
    run$particles <- close_generated(run$particles, run$flow$closing)
  }
  run$particles[start$source$order, ] <- run$particles
  names(run$frames) <- run$frame_steps
  run
}

# The pursuit's map from where the flow left the particles to the target, in the continuous space of the support.
fit_touch_up <- function(particles, weights, start) {
  if (ncol(particles) > most_map_columns) return(NULL)
  points <- lapply(list(particles, start$target$points), leave_space, start$spaces$target)
  weights <- list(weights, start$target$weights)
  units <- robust_scaling(points, weights)
  list(maps = fit_maps(points, weights, units, ppmm_control()), units = units)
}
