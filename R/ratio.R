#' Estimate the ratio of two densities
#'
#' Estimates \eqn{r(x) = q(x) / p(x)} from a sample of \eqn{q}, the `numerator`, and a sample of \eqn{p}, the
#' `denominator`, without estimating either density. Weighting the denominator's rows by \eqn{r} makes them resemble
#' the numerator: see [importance_weights()].
#'
#' With the logistic loss, the log ratio is a regression plus a neural network. The regression is fitted first, and each
#' of its coefficients is shrunk by empirical Bayes. With up to 64 columns it is a quadratic, which is exact for normal
#' samples, plus a smooth curve along each column; up to 300 of the products and of the curves' terms enter, as the data
#' ask for them. Up to 600 columns it keeps the linear terms, and the squares and products that clearly differ.
#'
#' Projection pursuit then looks for directions along which the regression has missed a difference. If it finds none,
#' in up to 64 columns, the fit ends there. Otherwise the rows are split into folds, and one network is trained without
#' each fold. It starts along those directions, with a penalty that drops unhelpful ones. All stop when the loss on the
#' held-out rows stops falling, and the fit is their average. If they improve on the regression by no more than noise,
#' they are dropped.
#'
#' Least-squares density-ratio fitting, `loss = "lsdr"`, minimises
#' \eqn{E_p R^2 - 2 E_q R + \alpha E_p \|\nabla R\|^2} over networks \eqn{R} for the ratio itself, as Gao et al. (2021)
#' do. It has no regression part and is less accurate where the ratio is small. Ratios below 0.001 are raised to it.
#'
#' Columns need no preparation, and their units do not matter. A long-tailed one is replaced by its normal scores. Each
#' point mass, such as the zeros of an amount, and each level of a category gets an indicator, which counts as a column.
#' Levels after the 32 commonest share one column: the log ratio of each level's shares. The ratio is held level beyond
#' the tails of the data.
#'
#' @param numerator,denominator Vectors, matrices or data frames with one observation a row. Columns are numbers or
#'   categories, and are matched by name. The numbers of rows may differ.
#' @param formula A formula with a variable of two values on its left and the columns on its right: `group ~ a + b` or
#'   `group ~ . - id`. The rows of the first level are the numerator, and those of the second the denominator.
#' @param data A data frame in which to find the formula's variables.
#' @param design A design of the survey package, in place of `data` and `weights`.
#' @param subset,na.action As in [lm()].
#' @param ... Passed to the method. An argument that no method takes is an error.
#' @param weights,weights_numerator,weights_denominator Optional non-negative numbers, one a row.
#' @param loss `"logistic"` or `"lsdr"`.
#' @param penalty A number, the weight \eqn{\alpha} of the mean squared gradient of the network over the denominator, on
#'   the standardised scale. Larger values give a smoother network. The default is one over the smaller sample's size.
#' @param control A list from `ratio_control()`.
#' @param keep_data Whether to keep the two samples, which `plot()` and `predict()` without `newdata` need.
#' @return `density_ratio()` returns an object of class `density_ratio`. Its `history` is a data frame of the training
#'   and held-out losses by the number of updates, with a single row if no network was trained.
#' @references Gao, Y., Huang, J., Jiao, Y., Liu, J., Lu, X. and Yang, Z. (2021). *Deep generative learning via Euler
#'   particle transport.* Slides, 31 July 2021.
#' @seealso [predict.density_ratio()], [importance_weights()], [summary.density_ratio()], [plot.density_ratio()]
#' @examples
#' set.seed(1)
#' fit <- density_ratio(rnorm(500, mean = 0.5), rnorm(1000))
#' fit
#' at <- c(-1, 0, 1)
#' cbind(estimate = predict(fit, at), truth = dnorm(at, 0.5) / dnorm(at))
#'
#' # Weights that make the cases resemble the controls.
#' summary(density_ratio(case ~ age + education + spontaneous, infert))
#' @export
density_ratio <- function(numerator, ...) UseMethod("density_ratio", dispatch_object(numerator, ...))

#' @rdname density_ratio
#' @export
density_ratio.default <- function(numerator, denominator, weights_numerator = NULL, weights_denominator = NULL,
                                  loss = c("logistic", "lsdr"), penalty = NULL, control = ratio_control(),
                                  keep_data = TRUE, ...) {
  check_dots_empty(...)
  options <- ratio_options(check_choice(loss), penalty, control)
  check_flag(keep_data)
  pair <- read_pair(
    numerator, denominator, weights_numerator, weights_denominator, c("numerator", "denominator"),
    c("weights_numerator", "weights_denominator")
  )
  finish_fit(fit_ratio(list(denominator = pair$y, numerator = pair$x), pair$y$schema, options), match.call(), keep_data)
}

#' @rdname density_ratio
#' @export
density_ratio.formula <- function(formula, data, weights, subset, na.action, loss = c("logistic", "lsdr"),
                                  penalty = NULL, control = ratio_control(), keep_data = TRUE, design, ...) {
  check_dots_empty(...)
  options <- ratio_options(check_choice(loss), penalty, control)
  check_flag(keep_data)
  call <- formula_call(match.call(), formula)
  read <- read_ratio_formula(call, parent.frame())
  fit <- fit_ratio(read$samples, read$schema, options)
  fit[c("groups", "na.action")] <- read[c("groups", "na.action")]
  if (keep_data) fit$kept <- read$kept
  finish_fit(fit, call, keep_data)
}

ratio_options <- function(loss, penalty, control) {
  if (!is.null(penalty)) penalty <- check_number(penalty, min = 0, max = 1e6)
  list(loss = loss, penalty = penalty, control = as_control(control, "ratio_control"))
}

#' @rdname density_ratio
#' @param hidden Whole numbers: the width of each hidden layer.
#' @param folds The number of folds, from 2 to 100.
#' @param batch_size The most rows drawn from each sample for an update.
#' @param learning_rate The optimiser's learning rate.
#' @param max_updates The most updates of each network. With 0, the fit is the regression alone.
#' @param optimiser `"adam"`, `"rmsprop"` or `"muon"`; see [ept_control()].
#' @export
ratio_control <- function(hidden = c(64, 64), folds = 5, batch_size = 512, learning_rate = 0.01, max_updates = 10000,
                          optimiser = c("adam", "rmsprop", "muon")) {
  structure(list(
    hidden = check_widths(hidden), folds = check_count(folds, 2, 100), batch_size = check_count(batch_size, max = 1e5),
    learning_rate = check_number(learning_rate, above = 0), max_updates = check_count(max_updates, 0),
    optimiser = check_choice(optimiser)
  ), class = "ratio_control")
}
