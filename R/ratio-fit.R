# Fitting a density ratio: a regression on the features, and cross-fitted networks that correct it.

least_lsdr_ratio <- 1e-3

output_log_ratio <- function(output, loss) if (loss == "lsdr") log(pmax(output, least_lsdr_ratio)) else output

# Whether the networks beat the fit that they started from by a held-out log-likelihood of 4. That is twice
# what a single test at 5% would ask, since the best of many checks is taken.
networks_significant <- function(trained, sizes) {
  (trained$held_out[1L] - trained$held_out[trained$best]) / mean(1 / sizes) > 4
}

ratio_settings <- function(samples, sizes, options) {
  control <- options$control
  batch_size <- min(control$batch_size, max(vapply(samples, function(sample) nrow(sample$points), 1L)))
  widths <- c(ncol(samples$numerator$points), control$hidden, 1L)
  c(network_settings(widths, batch_size, control$learning_rate, control$optimiser, size = min(sizes)), list(
    loss = as.integer(options$loss == "lsdr"), penalty = c(options$penalty, 1 / min(sizes))[1L],
    max_updates = control$max_updates
  ))
}

# Weighting each row by the chance that the regression gives to the other sample leaves two samples of one law, if the
# regression is right.
balance_samples <- function(sides, sizes, loss) {
  Map(function(side, sign) {
    logits <- output_log_ratio(rowMeans(side$offsets), loss) + log(sizes[["numerator"]] / sizes[["denominator"]])
    side$weights <- row_weights(side) * pmax(stats::plogis(sign * logits), 1e-10)
    part_of_sample(side, seq_len(min(nrow(side$points), 50000L)))
  }, sides, c(1, -1))
}

# Networks start along the directions in which the `balanced` samples still differ. All rows chose those, so directions
# of mere noise would pass the held-out check, and are left out. Networks are not trained if the regression has left no
# direction, unless the data are too wide to tell.
start_networks <- function(settings, balanced, loss) {
  directions <- initial_directions(balanced, 8L)
  if (!is.null(directions) && direction_evidence(balanced, directions) >= 2) return(start_along(settings, directions))
  if (loss == "logistic" && settings$widths[1L] <= most_columns[["products"]]) settings$max_updates <- 0L
  settings
}

# What must be added to held-out `outputs` for the logistic loss to be least, which makes the ratio average 1 over the
# denominator. Networks that stop early leave their level unlearnt.
normalising_shift <- function(outputs, sides) {
  shares <- lapply(sides, function(side) proportions(row_weights(side)))
  score <- function(shift) {
    sum(shares$denominator * stats::plogis(outputs$denominator + shift)) -
      sum(shares$numerator * stats::plogis(-outputs$numerator - shift))
  }
  stats::uniroot(score, c(-1, 1), extendInt = "upX", tol = 1e-6)$root
}

# `sides` are the shuffled features. -> the model's parts, and `log_ratios`: each side's rows as seen by the fits that
# left them out.
cross_fit_ratio <- function(sides, options) {
  loss <- options$loss
  folds <- options$control$folds
  sizes <- vapply(sides, function(side) effective_size(side$weights, nrow(side$points)), 1)
  settings <- ratio_settings(sides, sizes, options)
  regressions <- if (loss == "logistic") {
    fit_regressions(sides$denominator, sides$numerator, folds)
  } else {
    rep(list(constant_regression(1, settings$widths[1L])), folds + 1L)
  }
  for (side in names(sides)) sides[[side]]$offsets <- regression_values(regressions[-1L], sides[[side]]$points)
  if (settings$max_updates > 0L) settings <- start_networks(settings, balance_samples(sides, sizes, loss), loss)
  listener <- progress_listener("Fitting the ratio")
  trained <- .Call(C_fit_ratio, sides$denominator, sides$numerator, settings, thread_count(), listener)
  if (is.null(trained)) stop_diverged("Lower `learning_rate` in ratio_control(), or raise `penalty`.")

  kept <- networks_significant(trained, sizes)
  own_offsets <- function(offsets) offsets[cbind(seq_len(nrow(offsets)), row_folds(nrow(offsets), folds))]
  outputs <- if (kept) trained[names(sides)] else lapply(sides, function(side) own_offsets(side$offsets))
  shift <- if (kept && loss == "logistic") normalising_shift(outputs, sides) else 0
  regressions[[1L]]$form[1L] <- regressions[[1L]]$form[1L] + shift
  list(
    regression = regressions[[1L]], networks = if (kept) trained$networks else list(), widths = settings$widths,
    history = data.frame(trained["updates"], training = c(NA, trained$training[-1L]), trained["held_out"]),
    updates = if (kept) trained$updates[trained$best] else 0, penalty = settings$penalty,
    log_ratios = lapply(outputs, function(output) output_log_ratio(output + shift, loss))
  )
}

# Everything after reading, so that a refit needs no call. `samples` is list(denominator, numerator).
fit_ratio <- function(samples, schema, options) {
  for (side in names(samples)) check_sample_size(samples[[side]], side, options$control$folds)
  shuffled <- lapply(samples, function(sample) shuffle_sample(sample$points, sample$weights))
  features <- learn_features(shuffled, schema)
  sides <- held_out_features(features, shuffled, options$control$folds)
  model <- cross_fit_ratio(sides, options)
  new_fit(c(
    model[names(model) != "log_ratios"], weigh_samples(samples, sides, model$log_ratios, schema),
    list(
      call = NULL, features = features, loss = options$loss, control = options$control, schema = schema,
      data = lapply(samples, function(sample) sample[names(sample) != "schema"])
    )
  ), "density_ratio")
}
