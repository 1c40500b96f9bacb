# The outer loop of ept() on images. It runs in stages, between which the fit is whole: so it can be checked, pictured,
# interrupted and resumed.

# The default cycles draw `most_passes` particles for each image, by when the ratio's network knows it by heart. But
# shapes take the first of these numbers to form, and the second takes two or three minutes of one core at 32 x 32.
image_particles <- c(32000, 240000)
most_passes <- 100

stage_particles <- 4096 # about three seconds' work for images of 32 x 32
checked_images <- 512L
framed_images <- 16L
kept_images <- 64L

check_image_arguments <- function(arguments, control) {
  given <- names(Filter(Negate(is.null), c(arguments, unclass(control)[c("scale", "keep_networks", "touch_up")])))
  if (length(given) > 0L) stop_mongeflow("argument", backtick(given), " has no use with images.")
}

resolve_image_control <- function(control, divergence, size, images) {
  # The squared losses have no minimum where the target has no images, so they take the authors' stronger penalty.
  penalty <- if (divergence %in% c("chi_square", "l2")) 5 else 0.3
  # The same picture in more pixels spreads a network's gradient more thinly.
  penalty <- penalty * max(1, prod(size[1:2]) / 32^2)
  sized <- list(hidden = image_channels(size), generator_hidden = image_channels(size), penalty = penalty)
  control <- Reduce(utils::modifyList, list(image_presets[[control$preset]], unclass(control)), sized)
  if (length(control$hidden) == 0L || length(control$generator_hidden) == 0L) {
    stop_mongeflow("argument", "for images, `hidden` and `generator_hidden` need at least one layer.")
  }
  control$particles <- max(control$particles, control$batch_size)
  check_output_size(control$particles, prod(size))
  if (is.null(control$cycles) && is.null(control$seconds)) {
    control$cycles <- as.integer(ceiling(clamp(most_passes * images, image_particles) / control$particles))
  }
  control
}

fit_images <- function(images, divergence, latent, control, keep_data, call) {
  size <- images$form$size
  count <- nrow(images$values)
  latent <- latent %||% image_latent
  control <- resolve_image_control(control, divergence, size, effective_size(images$weights, count))
  widths <- list(
    ratio = image_ratio_widths(size, control$hidden),
    generator = generator_widths(size, control$generator_hidden, latent)
  )
  for (shape in widths) check_parameter_count(shape)
  target <- pack_images(images, images$form)
  examples <- as_shades(sample_packed(target, kept_images), size)
  # The ratio starts at one, and the generator near the mean colour. From mid-grey it would rush at a dark background,
  # and overshoot to where tanh has no slope.
  colour <- clamp(2 * colMeans(examples, dims = 3L) - 1, c(-0.95, 0.95))
  generator <- random_network(widths$generator, 0.3, atanh(colour))
  fit <- new_fit(list(
    generator = generator, kept_cycle = 0L, widths = widths,
    state = list(generator = generator, average = generator, ratio = random_network(widths$ratio, 0)),
    framed = normal_matrix(framed_images, latent), form = images$form, divergence = divergence, latent = latent,
    control = control, count = count, call = call
  ), c("ept_images", "ept"))
  if (keep_data) fit$data <- as_bytes(examples)
  train_images(add_frame(fit, 0L), target, control$cycles, control$seconds)
}

as_bytes <- function(shades) array(as.raw(round(255 * clamp(shades, c(0, 1)))), dim(shades))

generate <- function(fit, latent, network = fit$generator) {
  check_finite_result(evaluate_networks(list(network), fit$widths$generator, latent)$output)
}

# Frames are those of cycles that are at least twice the one before, and the latest.
add_frame <- function(fit, cycle) {
  cycles <- as.double(names(fit$frames))
  last <- length(cycles)
  if (last > 1L && cycles[last] < 2 * cycles[last - 1L]) fit$frames[[last]] <- NULL
  fit$frames[[as.character(cycle)]] <- as_bytes(as_shades(generate(fit, fit$framed, fit$state$average), fit$form$size))
  fit
}

cycles_run <- function(fit) max(fit$history$cycle, 0L)

# A function that says how far a generator's draws lie from the `target`: 1,000 times the squared MMD between their
# features under a random convolutional network. The features, images and latent points stay fixed between calls.
image_distance <- function(fit, target) {
  widths <- image_ratio_widths(fit$form$size, image_channels(fit$form$size), outputs = 64L)
  network <- list(random_network(widths, 1))
  features <- function(rows) evaluate_networks(network, widths, rows)$output
  real <- features(sample_packed(target, checked_images))
  bandwidth <- max(sqrt(sum(apply(real, 2L, stats::var))), 1e-6)
  latent <- normal_matrix(checked_images, fit$latent)
  function(generator) 1000 * unname(mmd2(features(generate(fit, latent, generator)), real, bandwidth, "biased"))
}

# -> list(state, loss, gradient_norm) after `cycles` more at `share` of the learning rate; NULL if training diverged.
run_stage <- function(fit, target, cycles, share) {
  control <- fit$control
  rate <- share * control$learning_rate
  training <- function(part, ...) {
    c(network_settings(fit$widths[[part]], control$batch_size, rate, control$optimiser), list(
      start = fit$state[[part]], ...
    ))
  }
  # The average looks back over a twentieth of the cycles so far.
  updates <- cycles_run(fit) * control$epochs * (control$particles %/% control$batch_size)
  generator <- training(
    "generator", cycles = cycles, epochs = control$epochs, average = fit$state$average, memory = 1 + updates / 20,
    memory_growth = 1 / 20
  )
  settings <- c(control[c("penalty", "updates", "steps", "step_size")], training(
    "ratio", generator = generator, divergence = match(fit$divergence, names(divergences)) - 1L, relaxation = 0,
    patience = 0L, fixed = 0L, keep_networks = FALSE, frame_rows = 0L,
    lower = rep(-1, target$width), upper = rep(1, target$width)
  ))
  particles <- list(points = matrix(0, control$particles, target$width), held_out = 0L)
  run <- .Call(C_fit_ept, target, particles, settings, thread_count(), invisible)
  if (is.null(run)) return(NULL)
  means <- colMeans(run$history)
  list(state = stats::setNames(run$networks, names(fit$state)), loss = means[1L], gradient_norm = means[2L])
}

# Later generators have finer detail than the distance can show, so the latest is kept unless it is clearly worse than
# the best. Between sound generators the distance varies up to twofold, and a collapse raises it tenfold.
record_stage <- function(fit, stage, cycles, distance, least) {
  cycle <- cycles_run(fit) + cycles
  fit$state <- stage$state
  fit$history <- rbind(fit$history, data.frame(cycle, stage[c("loss", "gradient_norm")], distance))
  if (distance <= 3 * least) fit[c("generator", "kept_cycle")] <- list(stage$state$average, cycle)
  add_frame(fit, cycle)
}

# Trains on until `cycles` or `seconds` more are spent; either may be NULL.
train_images <- function(fit, target, cycles, seconds) {
  began <- proc.time()[["elapsed"]]
  budget <- c(cycles = cycles %||% Inf, seconds = seconds %||% Inf)
  first <- cycles_run(fit)
  spent <- function() c(cycles_run(fit) - first, proc.time()[["elapsed"]] - began) / budget
  distance_of <- image_distance(fit, target)
  least <- distance_of(fit$generator)
  report <- progress_listener("Training on images")
  longest <- ceiling(stage_particles / fit$control$particles)
  # Returns why training ended, or NULL to go on.
  advance <- function(share) {
    done <- cycles_run(fit) - first
    # Stages double from the start, where the draws change fastest, and the last one fits the time that is left.
    count <- min(max(done, longest %/% 16, 1), longest, budget[["cycles"]] - done)
    if (done > 0L) count <- min(count, ceiling(done * (1 / share[["seconds"]] - 1)))
    # The rate falls to zero over the second half of the budget.
    middle <- max(share + c(count / 2 / budget[["cycles"]], 0))
    stage <- run_stage(fit, target, count, clamp(2 * (1 - middle), c(0, 1)))
    if (is.null(stage)) return("diverged")
    distance <- distance_of(stage$state$average)
    least <<- min(least, distance)
    fit <<- record_stage(fit, stage, as.integer(count), distance, least)
    NULL
  }
  ending <- NULL
  share <- 0 * spent()
  tryCatch(
    while (is.null(ending)) {
      report(max(share))
      ending <- advance(share)
      share <- spent()
      if (any(share >= 1)) ending <- c(ending, names(budget)[which.max(share)])[1L]
    },
    interrupt = function(condition) ending <<- "interrupt"
  )
  fit$ending <- ending
  warn_if_cut_short(fit, first)
}

warn_if_cut_short <- function(fit, first) {
  kept <- paste0("The fit keeps the generator of cycle ", format_count(fit$kept_cycle), ". ")
  advice <- "In ept_control(), lower `learning_rate` or raise `penalty`."
  if (fit$ending == "interrupt") {
    warn_mongeflow("interrupted", "training was interrupted. ", kept, "Use update() to train on.")
  } else if (fit$ending == "diverged" && cycles_run(fit) == first) {
    stop_diverged(advice)
  } else if (fit$ending == "diverged") {
    warn_mongeflow("diverged", "training diverged after ", format_count(cycles_run(fit)), " cycles. ", kept, advice)
  }
  fit
}
