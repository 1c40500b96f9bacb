#' Draw from a spline flow at any times
#'
#' Each `.id` is one draw of the flow's noise, seen at every time, so it traces a continuous path. The flow is fitted to
#' the distribution at each time and not to movement: for paths that mean least movement, use [dppmm()].
#' Categories change along a path only as their shares require. Given columns never do: where their shares change, some
#' paths end and others begin.
#'
#' @param object A fit from [spline_flow()].
#' @param nsim A whole number: the draws at each time.
#' @param seed `NULL` or a number, as in [stats::simulate()].
#' @param times Times of the class that the fit was given. The default is those of the snapshots.
#' @param extrapolate A flag: whether to allow times outside the fitted range. There the distribution keeps the shape of
#'   the nearest snapshot, and moves in a straight line as its mean did between the nearest two.
#' @param given `NULL` to draw the given columns with each time's own shares, or a data frame of their values, whose
#'   rows are used in turn. Columns that it leaves out are drawn.
#' @param ... Must be empty.
#' @return A data frame with the columns `.id`, `.time` and the variables. Whole numbers, bounds and exact relations
#'   between columns hold as they do in the data.
#' @examples
#' fit <- spline_flow(weight ~ Time, ChickWeight)
#' simulate(fit, 2, seed = 1, times = c(5, 15))
#' @importFrom stats simulate
#' @export
simulate.spline_flow <- function(object, nsim = 1000, seed = NULL, times = NULL, extrapolate = FALSE, given = NULL,
                                 ...) {
  check_dots_empty(...)
  fit <- open_model(object)
  nsim <- check_count(nsim, min = 0)
  extrapolate <- check_flag(extrapolate)
  times <- if (is.null(times)) fit$times else read_times(times, fit$clock, known_times(fit), extrapolate)
  given <- read_given(given, fit$schema)
  check_output_size(as.double(nsim) * length(times), length(fit$schema$names))
  with_simulation_seed(seed, {
    drawn <- draw_points(fit, nsim, times, given)
    long_frame(drawn, times, fit$clock, fit$schema, c(attr(drawn, "lines")))
  })
}

#' Densities and likelihoods from a spline flow
#'
#' The density is exact for the fitted flow, and integrates to 1 in the units of the modelled columns. For a term such
#' as `log(a)`, it is the density of that term. Rows with a low density for their time are the unusual ones.
#'
#' Columns that are not continuous and unbounded (see [mongeflow-support]) are treated as follows.
#'
#' * **Whole numbers, rounded values and short lists of values** are modelled as spread over the cell that rounds to
#'   each. The result, times the cell's width, which is 1 for consecutive whole numbers, approximates the value's
#'   probability.
#' * **Categories and 0/1 columns** contribute their probability. A combination that the data rule out has density 0.
#' * **Given columns** contribute nothing: the density is conditional on them.
#' * **Bounds**, such as 0 for amounts, hold all of the mass. A row beyond one has density 0, with a warning.
#' * **A constant, a point mass or an exact relation** leaves no density at the times when it holds, and asking for one
#'   is an error that names the column.
#'
#' @inheritParams simulate.spline_flow
#' @param newdata A matrix, data frame or vector with the fit's variables. The default is the training data.
#' @param times One time for all rows, or one for each. By default, rows of the training data have their own times, and
#'   `newdata` must have the time column of the fit's formula.
#' @param type A string: `"log_density"` or `"density"`.
#' @return `predict()` gives one number a row, which is `NA` for an incomplete row. Training rows come in the order of
#'   the data, and `fitted()` gives their log densities. `logLik()` gives the sum of the log densities, weighted for
#'   weighted training data. Its `df` counts only moments and trained parameters, of which stopping early uses far
#'   fewer: compare fits on `newdata`, not by [AIC()].
#' @examples
#' set.seed(1)
#' drift <- data.frame(day = rep(0:2, each = 300), a = rnorm(900, rep(0:2, each = 300)))
#' fit <- spline_flow(a ~ day, drift)
#' predict(fit, data.frame(a = c(0.5, 3)), times = 0.5)
#' dnorm(c(0.5, 3), mean = 0.5, log = TRUE)
#'
#' # The three most unusual rows, and the likelihood of new ones.
#' drift[order(predict(fit))[1:3], ]
#' logLik(fit, data.frame(day = 1.5, a = rnorm(100, 1.5)))
#' @importFrom stats predict
#' @export
predict.spline_flow <- function(object, newdata = NULL, times = NULL, type = c("log_density", "density"),
                                extrapolate = FALSE, ...) {
  check_dots_empty(...)
  type <- check_choice(type)
  object <- open_model(object)
  rows <- flow_rows(object, newdata, times, check_flag(extrapolate))
  values <- rows$restore(flow_log_density(object, rows$points, rows$times))
  if (type == "density") exp(values) else values
}

#' @rdname predict.spline_flow
#' @importFrom stats logLik
#' @export
logLik.spline_flow <- function(object, newdata = NULL, times = NULL, extrapolate = FALSE, ...) {
  check_dots_empty(...)
  object <- open_model(object)
  rows <- flow_rows(object, newdata, times, check_flag(extrapolate))
  values <- flow_log_density(object, rows$points, rows$times)
  total <- if (is.null(rows$weights)) sum(values) else sum(rows$weights * values)
  structure(total, df = flow_parameter_count(object), nobs = length(values), class = "logLik")
}

#' @rdname predict.spline_flow
#' @importFrom stats fitted
#' @export
fitted.spline_flow <- function(object, ...) {
  check_dots_empty(...)
  predict(object)
}

#' @importFrom stats nobs
#' @export
nobs.spline_flow <- function(object, ...) sum(open_model(object)$sizes)

flow_parameter_count <- function(fit) {
  cols <- fit$free_columns
  moments <- if (fit$control$preset == "default") length(fit$times) * cols * (cols + 3) / 2 else 0
  moments + if (isTRUE(fit$training$kept_step > 0)) length(fit$network$parameters) else 0
}

# The rows to score, each with its time. -> list(points, times, weights, restore)
flow_rows <- function(fit, newdata, times, extrapolate) {
  if (is.null(times) && !is.null(newdata)) {
    times <- newdata_times(newdata, fit$schema)
    if (is.null(times)) stop_mongeflow("time", "`times` is needed: one time, or one for each row of `newdata`.")
  }
  rows <- if (is.null(newdata)) training_flow_rows(fit) else new_flow_rows(fit, newdata)
  if (is.null(times)) return(rows)
  if (!length(times) %in% c(1L, length(rows$complete))) {
    stop_mongeflow(
      "time", "`times` has ", length(times), " values for ", length(rows$complete), " rows. ",
      "Give one time, or one a row."
    )
  }
  if (length(times) > 1L) times <- times[rows$complete]
  rows$times <- if (length(times) > 0L) read_times(times, fit$clock, known_times(fit), extrapolate)
  rows
}

new_flow_rows <- function(fit, newdata) {
  read <- read_newdata(newdata, fit$schema)
  list(points = read$points, complete = read$complete, restore = function(values) restore_rows(values, read))
}

times_by_row <- function(data) data[["row_times"]] %||% Map(rep, data$times, lengths(data$rows))

training_flow_rows <- function(fit) {
  data <- training_snapshots(fit)
  order <- order(unlist(data$rows))
  list(
    points = do.call(rbind, data$points)[order, , drop = FALSE], times = unlist(times_by_row(data))[order],
    weights = unlist(data$weights)[order], complete = rep(TRUE, length(order)),
    restore = function(values) stats::napredict(data$na.action, values)
  )
}
