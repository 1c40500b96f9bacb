# Tied values under conditioning. Each owns a slice of normal scores (R/transform-ties.R). Spread over it blindly, a
# zero where zeros are certain would look like one where they are rare, and the effects would be blurred. So a row keeps
# its quantile within its slice, but of the distribution that its labels give it, as in a tobit or probit model.

# list(low, high), with a column for each free number; equal where a value does not tie.
tied_slices <- function(support, numbers, snapshot) {
  facts <- if (!check_support(support)) facts_at(support, snapshot)
  none <- matrix(0, nrow(numbers), length(support$free))
  if (is.null(facts[["ties"]])) return(list(low = none, high = none))
  slices <- score_slices(numbers, facts$ties, facts$rules)[c("low", "high")]
  lapply(slices, function(ends) `[<-`(none, , match(facts$ties$columns, support$free), ends))
}

slice_quantiles <- function(scores, slices) {
  below <- stats::pnorm(slices$low)
  clamp((stats::pnorm(scores) - below) / pmax(stats::pnorm(slices$high) - below, 1e-300), c(0, 1))
}

# The `quantiles` of normal distributions cut down to the slices. Slices above their means are mirrored, since the lower
# tail has the precision.
lean_scores <- function(scores, quantiles, slices, location, scale) {
  tied <- which(slices$high - slices$low > 1e-7)
  low <- slices$low[tied]
  high <- slices$high[tied]
  location <- location[tied]
  scale <- scale[tied] * (1 - 2 * (low > location))
  start <- stats::pnorm((low - location) / scale)
  share <- start + quantiles[tied] * (stats::pnorm((high - location) / scale) - start)
  replace(scores, tied, pmin(pmax(location + scale * stats::qnorm(share), low), high))
}

# The columns worth the trouble: the variance that their slices hide, times the share that the labels explain, is over
# 0.2%. A slice hides about a twelfth of its squared width, and no more than a half-normal's variance.
leaning_columns <- function(slices, explained) {
  which(colMeans(pmin((slices$high - slices$low)^2 / 12, 0.36)) * explained > 0.002)
}

# The EM algorithm, with each tied row imputed at its own quantile. Every round about halves what is left of the blur.
impute_scores <- function(scores, slices, location_fit, regression) {
  quantiles <- slice_quantiles(scores, slices)
  for (round in 1:4) {
    scale <- sqrt(weighted_means(residual_squares(location_fit), regression$weights))
    scores <- lean_scores(scores, quantiles, slices, scores - location_fit$residuals, by_column(scale, scores))
    location_fit <- regression$regress(scores, regression$weights)
  }
  list(scores = scores, squares = residual_squares(location_fit))
}

# New rows' `points` on the continuous scale, with their ties moved within their cells.
lean_ties <- function(stage, groups, points, labels, slices, snapshot) {
  columns <- stage$effects$leaning
  sample <- stage$samples[[snapshot]]
  codes <- label_codes(groups, labels)
  inwards <- function(x) run_calibration(sample, groups, codes, x, FALSE, FALSE)$points
  quantiles <- slice_quantiles(to_scores(points, sample$margins), slices)
  inner <- lapply(slices, function(ends) inwards(from_scores(ends, sample$margins)))
  effects <- predict_effects(stage$effects, groups, labels, snapshot)
  scores <- lean_scores(inwards(points), clamp(quantiles, c(1e-6, 1 - 1e-6)), inner, effects$location, effects$scale)
  tied <- which(slices$high - slices$low > 1e-7 & col(points) %in% columns)
  replace(points, tied, run_calibration(sample, groups, codes, scores, TRUE, FALSE)$points[tied])
}
