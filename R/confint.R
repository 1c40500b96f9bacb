#' Bootstrap intervals for any statistic at any times
#'
#' Refits the model to resampled data, and gives intervals for a statistic of the fitted distribution: by default the
#' mean of each column, or with `probs` its quantiles.
#'
#' **The intervals cover sampling error only.** Between snapshots, the truth may also differ from the interpolation, and
#' no resampling can show that; [leave_time_out()] gives an idea of it. Each interval holds for one time and one term,
#' not for a whole band at once.
#'
#' The statistic is that of the fitted distribution, whose columns follow each snapshot's own, lightly smoothed. With
#' under about 100 rows a snapshot, intervals for tail quantiles and for means of skewed variables cover less often
#' than stated. Model such a variable on the log scale.
#'
#' @section What is resampled:
#' Rows are resampled within their snapshots. When rows come in groups that are alike, such as cells from one donor or
#' people from one village, give `cluster`, or the intervals will be too narrow. Whole clusters are then resampled, and
#' one that was seen at several times is kept or left out at all of them. An individual measured more than once is
#' a cluster too.
#'
#' A fit with a `design` from the survey package is resampled by that design: its weights, strata, clusters, stages,
#' finite population corrections and calibration, or its own replicate weights. Standard errors then agree with those
#' of `survey::svymean()`. A stratum with one cluster counts as under `survey.lonely.psu = "adjust"`.
#'
#' @section The limits:
#' The limits are percentiles of the replicates, taken further out when there are few rows or clusters, as a t interval
#' is, and on the side to which the replicates are skewed or biased, as a BCa interval is. They allow for the noise
#' that simulation adds, and always hold the estimate.
#'
#' @param object A model of snapshots, as from [dppmm()], which kept its data. A flow is much slower to refit.
#' @param parm The terms to keep, by name or number, or with negative numbers those to leave out; with
#'   `probs`, the columns. By default, all.
#' @param level The confidence level, a number between 0 and 1.
#' @param times Times of the class used in the fit, within its range unless `extrapolate` is `TRUE`.
#'   By default, the snapshot times.
#' @param statistic A function that takes a sample at one time and returns a fixed number of values, whose names become
#'   the terms. It receives a data frame of the fit's variables, or a matrix if it cannot take a data frame.
#'   Categories and `given` columns come in their own class, and text as factors. The default gives the share of each
#'   level of a category.
#' @param replicates The number of refits, a whole number. Use 1,000 or more for final results.
#' @param cluster `NULL`, a vector with a label for each row of the data given to the fit (including rows that it left
#'   out), or a formula such as `~ donor` that names a column of those data. For a list of snapshots, a list of vectors.
#' @param probs Probabilities: a short way to ask for those quantiles of each column in place of `statistic`.
#' @param nsim The number of draws at each time in each replicate. By default four to ten times the largest snapshot,
#'   and at least 5,000, or 30,000 with a survey design.
#' @param given Values of the columns that the fit conditions on, as in [simulate.dppmm()].
#' @param extrapolate `TRUE` to allow times beyond the snapshots.
#' @param ... For `plot()`, arguments for [plot.default()]. Otherwise it must be empty.
#' @return A data frame with `print()` and `plot()` methods and the columns `.time`, `term`, `estimate`, `lower` and
#'   `upper`. Its attribute `"replicates"` is a matrix with a row for each of its rows and a column for each replicate,
#'   from which to find intervals for differences. A replicate that failed is `NA` there, and is reported.
#'   [tidy()][mongeflow-tidy] adds the standard errors.
#' @seealso [confint.ppmm()] for counterfactuals, and [mongeflow-parallel]
#'   to share the refits among processes or machines.
#' @examples
#' set.seed(1)
#' fit <- dppmm(weight ~ Time, ChickWeight, subset = Time %in% c(0, 10, 20))
#'
#' # Each chick was weighed many times, so resample chicks.
#' days <- seq(0, 20, 4)
#' bands <- confint(fit, times = days, probs = c(0.1, 0.5, 0.9), cluster = ~Chick, replicates = 40)
#' plot(bands)
#'
#' heavy <- function(x) c(heavy = mean(x$weight > 150))
#' confint(fit, times = 15, statistic = heavy, cluster = ~Chick, replicates = 40)
#' @importFrom stats confint
#' @export
confint.dppmm <- function(object, parm, level = 0.95, times = NULL, statistic = colMeans, replicates = 200,
                          cluster = NULL, probs = NULL, nsim = NULL, given = NULL, extrapolate = FALSE, ...) {
  check_dots_empty(...)
  fit <- open_snapshot_model(object, "object")
  data <- training_snapshots(fit)
  if (!is.null(probs) && !missing(statistic)) stop_mongeflow("argument", "give `statistic` or `probs`, not both.")
  times <- if (is.null(times)) fit$times else read_times(times, fit$clock, known_times(fit), check_flag(extrapolate))
  nsim <- if (is.null(nsim)) usual_draws(data) else check_count(nsim, min = 2, max = 1e8)
  query <- list(times = times, nsim = nsim, given = read_given(given, fit$schema))
  trial <- list(points = draw_snapshots(fit, 5000L, times[1L], given = query$given)[[1L]])
  query$measure <- measure <- new_measure(trial, fit$schema, statistic, if (!missing(parm)) parm, probs)
  at <- rep(times, each = length(measure$terms))
  # The median of 15 sets of draws has under a sixth of the sampling error.
  found <- bootstrap_fit(
    fit, measure_draws, query, replicates, cluster, level,
    at = at, kept = snapshots_near(fit, times), repeats = 15L, in_session = is_users(measure)
  )
  new_intervals(
    list(.time = restore_times(at, fit$clock), term = rep(measure$terms, length(times))), found,
    if (any(times != clamp(times, range(known_times(fit))))) {
      "Beyond the snapshots, they hold only if the model's way of continuing is right."
    } else {
      "They cover sampling error only, not the error of interpolating."
    },
    time_label = time_label(fit), panels = measure$panels, span = range(known_times(fit))
  )
}

#' @rdname confint.dppmm
#' @export
confint.spline_flow <- confint.dppmm

# Ten draws a row add a tenth to the variance of the replicates. Where that is dear, four add a quarter, which the
# limits allow for. A survey's damped replicates double that noise, and its design may be more precise.
usual_draws <- function(data) {
  rows <- ceiling(max(snapshot_sizes(data)))
  if (is.null(data[["design"]])) max(clamp(10 * rows, c(5000, 2e4)), 4 * rows) else max(3e4, 8 * rows)
}

# The terms at each time in turn.
measure_draws <- function(fit, query) {
  measure <- function(points, k) apply_measure(list(points = points), query$measure)
  unlist(visit_draws(fit, query$nsim, query$times, measure, query$given), use.names = FALSE)
}
