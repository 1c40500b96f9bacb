# How the location and scale of each column's scores depend on the labels: two additive models for all samples at once
# (src/groups/additive.h), so that small groups borrow strength from large ones and from other times. The predictors
# are the labels, then the sample as a category, then the sample as a number. A term is a list of the `factors` that it
# crosses, the `keys` of their cells, up to two `numbers` (a curve in the first, times the second) and `coefficients`.

# The predictors, with each number as its position among its knots.
effect_predictors <- function(groups, labels, snapshot, samples) {
  for (i in which(!categorical_labels(groups))) {
    knots <- groups$knots[[i]]
    below <- findInterval(labels[, i], knots, all.inside = TRUE)
    labels[, i] <- below - 1 + (labels[, i] - knots[below]) / diff(knots)[below]
  }
  snapshot <- rep_len(snapshot, nrow(labels))
  cbind(labels, snapshot, (snapshot - 1) / max(samples - 1, 1) * (trend_knots(samples) - 1), deparse.level = 0L)
}

trend_knots <- function(samples) min(samples, 16L)

# Every label has an effect, which may change with time. The five that matter most may interact.
effect_terms <- function(groups, importance, samples) {
  labels <- seq_along(importance)
  sample <- length(labels) + 1L
  top <- utils::head(order(importance, decreasing = TRUE), 5L)
  crossed <- if (length(top) > 1L) utils::combn(top, 2L, simplify = FALSE)
  if (sum(categorical_labels(groups)[top]) > 2L) crossed <- c(crossed, list(top[categorical_labels(groups)[top]]))
  sets <- c(
    as.list(c(sample, labels)), crossed,
    if (samples > 4L) lapply(labels, c, sample + 1L), # with fewer, a trend says no more than the samples one by one
    if (samples > 1L) lapply(c(as.list(labels), crossed), c, sample)
  )
  knots <- c(lengths(groups$knots), 0L, trend_knots(samples))
  lapply(sets, function(set) {
    numbers <- set[knots[set] > 0L]
    factors <- setdiff(set, numbers)
    strides <- cumprod(c(1, c(groups$levels, samples)[factors]))[seq_along(factors)]
    list(factors = factors, strides = strides, numbers = numbers, knots = knots[numbers])
  })
}

term_keys <- function(term, predictors) drop(predictors[, term$factors, drop = FALSE] %*% term$strides)

# Knots span about six normal scores, so the multiplier is about a score.
term_multiplier <- function(term, predictors) {
  if (length(term$numbers) > 1L) 6 * (predictors[, term$numbers[2L]] / (term$knots[2L] - 1) - 0.5)
}

term_design <- function(term, predictors) {
  keys <- term_keys(term, predictors)
  seen <- unique(keys)
  list(
    keys = seen, index = match(keys, seen), levels = length(seen), knots = c(term$knots, 1L)[1L],
    positions = if (length(term$numbers) > 0L) predictors[, term$numbers[1L]], by = term_multiplier(term, predictors)
  )
}

# The sum of `terms` at each row of `predictors`. A cell that was never seen has no effect of its own. Curves continue
# in a straight line beyond their knots if `extend`, and otherwise level off.
sum_effects <- function(terms, predictors, cols, extend) {
  total <- matrix(0, nrow(predictors), cols)
  for (term in terms) {
    knots <- c(term$knots, 1L)[1L]
    if (!identical(dim(term$coefficients), c(length(term$keys) * knots, cols))) stop_damaged("coefficients")
    level <- match(term_keys(term, predictors), term$keys)
    multiplier <- (!is.na(level)) * (term_multiplier(term, predictors) %||% 1)
    first <- (replace(level, is.na(level), 1L) - 1L) * knots + 1L
    if (knots > 1L) {
      position <- predictors[, term$numbers[1L]]
      if (!extend) position <- clamp(position, c(0, knots - 1))
      below <- clamp(floor(position), c(0, knots - 2))
      first <- first + below
      total <- total + term$coefficients[first + 1L, , drop = FALSE] * (multiplier * (position - below))
      multiplier <- multiplier * (1 - position + below)
    }
    total <- total + term$coefficients[first, , drop = FALSE] * multiplier
  }
  total
}

# list(location, scale), each with a row for each of `labels`.
predict_effects <- function(effects, groups, labels, snapshot) {
  cells <- distinct_rows(labels)
  predictors <- effect_predictors(groups, labels[cells$first, , drop = FALSE], snapshot, effects$samples)
  location <- sum_effects(effects$location, predictors, length(effects$spread), TRUE)
  scale <- exp(sum_effects(effects$log_variance, predictors, length(effects$spread), FALSE) / 2)
  scale <- scale * by_column(effects$spread, scale)
  list(location = location[cells$cells, , drop = FALSE], scale = scale[cells$cells, , drop = FALSE])
}

# Effects are known well enough from 50,000 rows, with 300 of each level in each sample. Rows are chosen by their
# labels alone, which biases no regression.
effect_rows <- function(groups, codes, budget) {
  if (nrow(codes) <= budget) return(seq_len(nrow(codes)))
  chance <- budget / nrow(codes)
  for (i in seq_len(ncol(codes))) chance <- pmax(chance, (300 / tabulate(codes[, i], groups$levels[i]))[codes[, i]])
  which(stats::runif(nrow(codes)) < chance)
}

# The variance that each label explains within the samples, beyond chance.
label_importance <- function(codes, snapshot, scores) {
  vapply(seq_len(ncol(codes)), function(i) {
    cells <- distinct_rows(cbind(codes[, i], snapshot))$cells
    sum(rowsum(scores, cells)^2 / tabulate(cells) - 1)
  }, 1)
}

# The regression of the samples on their labels. -> list(weights, and the functions stack(), which picks the rows used
# from a list by sample; regress(response, weights); and terms(), which gives the terms that such a fit found)
effect_regression <- function(groups, scores, labels, codes, weights) {
  samples <- length(scores)
  rows <- lapply(codes, function(x) effect_rows(groups, x, max(50000 / samples, 5000)))
  stack <- function(parts) do.call(rbind, Map(function(x, chosen) x[chosen, , drop = FALSE], parts, rows))
  snapshot <- rep.int(seq_len(samples), lengths(rows))
  predictors <- effect_predictors(groups, stack(labels), snapshot, samples)
  terms <- effect_terms(groups, label_importance(stack(codes), snapshot, stack(scores)), samples)
  designs <- lapply(terms, term_design, predictors)
  # An effect needs more than one row a cell to be told from noise, and a curve several times that.
  usable <- vapply(designs, function(design) design$levels * if (design$knots > 1L) 8 else 1.5, 1) <= length(snapshot)
  mains <- sum(usable[seq_len(ncol(predictors) - 1L)])
  filled <- function(term, design, values) c(term, list(keys = design$keys, coefficients = values))
  list(
    weights = unlist(lapply(seq_len(samples), function(k) count_weights(weights[[k]][rows[[k]]], length(rows[[k]])))),
    stack = stack,
    regress = function(response, weights) {
      .Call(C_fit_additive, designs[usable], mains, response, matrix(weights, nrow(response), ncol(response)))
    },
    terms = function(fit) {
      Filter(function(term) any(term$coefficients != 0), Map(filled, terms[usable], designs[usable], fit$coefficients))
    }
  )
}

residual_squares <- function(fit) fit$residuals^2 / pmax(fit$shares, 0.01) + 1e-20

# Effects usually add up on the scale of normal scores. But where the labels explain most of a column, or put some rows
# far out in its tail, its margin shows their spread rather than its own shape, and its own scale may serve better. The
# likelihoods decide, with the log of a residual standing in for the log of its scale. The margin was fitted to these
# rows, which is worth about 0.02 a row. -> list(effects, margins: those that lead to the scale chosen)
fit_effects <- function(groups, points, margins, labels, codes, weights, slices) {
  scores <- Map(to_scores, points, margins)
  regression <- effect_regression(groups, scores, labels, codes, weights)
  average <- function(x) weighted_means(x, regression$weights)
  response <- regression$stack(scores)
  rough <- regression$regress(response, regression$weights)
  squares <- residual_squares(rough)
  leaning <- NULL
  if (!is.null(slices)) {
    slices <- lapply(c(low = "low", high = "high"), function(end) regression$stack(lapply(slices, `[[`, end)))
    leaning <- leaning_columns(slices, 1 - average(squares))
  }
  far <- colSums(abs(response - rough$residuals) > 2) > 0
  for (j in setdiff(which(average(squares) < 0.5 | far), leaning)) {
    values <- some_columns(points, j)
    curved <- lapply(margins, `[`, j)
    straight <- lapply(linear_margins(values, weights), list)
    linear <- regression$stack(Map(to_scores, values, straight))
    own <- residual_squares(regression$regress(linear, regression$weights))
    log_slopes <- function(curves) regression$stack(lapply(Map(scores_log_jacobian, values, curves), cbind))
    if (average(log_slopes(curved) - log_slopes(straight) + log(own / squares[, j]) / 2) > 0.02) next
    response[, j] <- linear
    squares[, j] <- own
    for (k in seq_along(margins)) margins[[k]][j] <- straight[[k]]
  }
  if (length(leaning) > 0L) {
    rough <- some_columns(rough[c("residuals", "shares")], leaning)
    imputed <- impute_scores(response[, leaning, drop = FALSE], some_columns(slices, leaning), rough, regression)
    response[, leaning] <- imputed$scores
    squares[, leaning] <- imputed$squares
  }
  effects <- fit_location_scale(response, squares, regression)
  list(effects = c(effects, list(samples = length(points), leaning = leaning)), margins = margins)
}

# For samples of one column: each is centred, and all share a scale.
linear_margins <- function(values, weights) {
  centres <- vapply(seq_along(values), function(k) weighted_means(values[[k]], weights[[k]]), 1)
  deviations <- unlist(Map(`-`, values, centres))
  largest <- max(abs(deviations), .Machine$double.xmin)
  lapply(centres, normal_margin, largest * max(sqrt(mean((deviations / largest)^2)), 1e-8))
}

# Location and log variance are fitted in turn, twice. The log of a squared residual finds scales however far apart,
# but is noisy. So the second fit is a Newton step from the first on log(square + 1 / 2), which is nearly as efficient
# as the normal likelihood and is little moved by outliers.
fit_location_scale <- function(scores, rough_squares, regression) {
  weights <- regression$weights
  average <- function(x) by_column(weighted_means(x, weights), x)
  response <- log(rough_squares) - average(log(rough_squares))
  log_variance <- response - regression$regress(response, weights)$residuals
  location <- regression$regress(scores, weights * exp(-log_variance))
  squares <- residual_squares(location)
  ratios <- squares * exp(-log_variance)
  ratios <- ratios / average(ratios)
  # The slope is 0.45 for normal residuals. It nears 0 if a few ratios dwarf the rest, and the step would overflow.
  slope <- pmax(average(ratios / (ratios + 0.5)), 0.2)
  response <- log_variance + (log(ratios + 0.5) - average(log(ratios + 0.5))) / slope
  variance <- regression$regress(response, weights)
  list(
    location = regression$terms(location), log_variance = regression$terms(variance),
    spread = sqrt(weighted_means(squares * exp(variance$residuals - response), weights))
  )
}
