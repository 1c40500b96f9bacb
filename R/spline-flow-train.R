# From standardised snapshots to a trained network.

# With fewer held-out rows than this nothing can be judged, and the flow stays the Gaussian that it starts as.
least_held_out <- 10

# A snapshot counts in the loss in proportion to its rows up to this many, and equally beyond. Otherwise a tiny
# snapshot, whose rows come round most often, would be overfitted before the others were learnt.
full_snapshot <- 500

flow_endings <- c("settled", "steps", "seconds", "diverged")

# A coupling moves the last columns. In the default, every second permutation reverses the order, so that each pair of
# couplings moves every column. The paper's are all random.
flow_permutations <- function(cols, layers, preset) {
  unlist(lapply(seq_len(layers + 1L), function(layer) {
    if (preset == "default" && (layer %% 2L == 0L || cols == 2L)) rev(seq_len(cols)) else sample.int(cols)
  })) - 1L
}

new_flow_network <- function(settings, cols, features) {
  shape <- c("layers", "width", "blocks", "bound", "sharpness", "time_width", "time_depth", "embedding", "base_width")
  network <- c(
    settings[shape],
    list(cols = cols, features = features, permutations = flow_permutations(cols, settings$layers, settings$preset))
  )
  c(network, list(parameters = .Call(C_flow_start, network, settings$preset == "default")))
}

# The rows for training and those held out, each in random order. Copies of a row stay together: apart, as in a
# bootstrap sample, they would reward a flow for memorising them.
split_flow_rows <- function(x, holdout) {
  original <- first_copies(x)
  distinct <- which(original == seq_along(original))
  count <- min(floor(holdout * length(distinct) + stats::runif(1L)), length(distinct) - 1L)
  rows <- sample.int(nrow(x))
  held <- original[rows] %in% distinct[sample.int(length(distinct), count)]
  list(training = rows[!held], held_out = rows[held])
}

# One side of the split as groups for C, with `offset`: what turns its loss into the data's own units.
flow_side <- function(standard, weights, rows, importance, times, knots, preset) {
  weights <- if (is.null(weights)) lapply(lengths(rows), rep.int, x = 1) else Map(`[`, weights, rows)
  shares <- unlist(Map(function(w, total) total * w / sum(w), weights, importance))
  shares <- shares / sum(shares)
  points <- do.call(rbind, Map(function(part, i) part$points[i, , drop = FALSE], standard, rows))
  groups <- flow_groups(points, lengths(rows), times, knots, preset)
  log_jacobians <- unlist(Map(function(part, i) part$log_jacobian[i], standard, rows))
  c(groups, list(weights = shares, importance = importance / mean(importance), offset = -sum(shares * log_jacobians)))
}

flow_history <- function(checks, training, held_out) {
  checks <- matrix(checks, 4L)
  data.frame(
    step = as.integer(checks[1L, ]), seconds = checks[2L, ], training = checks[3L, ] + training$offset,
    held_out = replace(checks[4L, ], is.nan(checks[4L, ]), NA) + held_out$offset
  )
}

# `standard` has network_input()'s result for each snapshot. -> list(network, history, training)
train_flow <- function(standard, weights, sizes, knots, settings) {
  # Batches take snapshots in turn, and one that is shorter than the list should span the times.
  turns <- sample.int(length(knots))
  standard <- standard[turns]
  parts <- lapply(standard, function(part) split_flow_rows(part$points, settings$holdout))
  importance <- if (settings$preset == "default") pmin(sizes[turns], full_snapshot) else rep(1, length(knots))
  sides <- lapply(c(training = "training", held_out = "held_out"), function(side) {
    flow_side(standard, weights[turns], lapply(parts, `[[`, side), importance, knots[turns], knots, settings$preset)
  })
  if (is.null(weights)) sides$training$weights <- NULL
  held_rows <- nrow(sides$held_out$points)
  features <- length(sides$training$features) / (2 * length(knots))
  network <- new_flow_network(settings, ncol(sides$training$points), features)

  run <- list(parameters = network$parameters, status = NA_integer_, kept_step = 0L, checks = double())
  if (settings$preset != "default" || settings$holdout == 0 || held_rows >= least_held_out) {
    rules <- c(settings, list(threads = thread_count()))
    run <- .Call(C_flow_train, network, sides$training, sides$held_out, rules, progress_listener("Training the flow"))
  }
  history <- flow_history(run$checks, sides$training, sides$held_out)
  ending <- if (is.na(run$status)) "untrained" else flow_endings[run$status]
  if (ending == "diverged" || !all(is.finite(run$parameters))) {
    stop_diverged(paste0("Give spline_flow_control() a `learning_rate` below ", format(settings$learning_rate), "."))
  }
  network$parameters <- run$parameters
  list(
    network = network, history = history,
    training = list(ending = ending, kept_step = run$kept_step, held_rows = held_rows, batch_size = settings$batch_size)
  )
}
