#' Weights that make one sample resemble another
#'
#' Gives each row of the denominator its density ratio, as estimated without the fold that holds that row. Any weights
#' of the denominator are multiplied in: use the result in their place.
#'
#' An estimated ratio is shrunk towards 1, which would leave some of the bias in a weighted mean. So the weights are
#' then raked until the means, and the shares of levels and point masses, are nearly the numerator's. A long-tailed
#' column is matched in its normal scores. Raking is left out above 600 columns, and where the means agree to within
#' noise.
#'
#' @param object A fit from [density_ratio()].
#' @return A vector of non-negative weights with mean 1, one for each row of the denominator. After a formula those are
#'   the rows of the second level, in the order of the data and within any `subset`. An incomplete row has weight 0.
#' @examples
#' set.seed(1)
#' population <- rnorm(1000, mean = 50, sd = 10)
#' survey <- rnorm(500, mean = 55, sd = 12)
#' weights <- importance_weights(density_ratio(population, survey))
#' c(population = mean(population), survey = mean(survey), weighted = weighted.mean(survey, weights))
#' @export
importance_weights <- function(object) {
  object <- open_ratio(object, "weights")
  if (!is_finite_numbers(object$weights, length(object$weights))) stop_damaged("weights")
  object$weights
}

#' Overlap and balance of a density ratio
#'
#' Reports how far the [importance_weights()] can be trusted. All figures use the cross-fitted ratios.
#'
#' @param object,x A fit from [density_ratio()], or its summary.
#' @param digits The number of significant digits to print.
#' @param ... Ignored by `print()`; must be empty in `summary()`.
#' @return A list of class `summary.density_ratio`, which includes:
#' * `effective_size`: Kish's effective number of denominator rows, before and after weighting.
#' * `overlap`: the mass that the two densities share, from 0 to 1.
#' * `uncovered`: the share of the numerator that lies beyond every row of the denominator, as in a level that the
#'   denominator lacks. It is 0 where chance could explain it.
#' * `poor_overlap`: whether `overlap` is under 0.25, `uncovered` is over 0.01, or weighting leaves under 5% of the
#'   effective rows. [density_ratio()] then gives a warning.
#' * `balance`: a data frame with each column's mean, or level's share, in the numerator, the denominator and the
#'   weighted denominator, and the differences from the numerator `before` and `after` weighting, in pooled standard
#'   deviations.
#' @examples
#' set.seed(1)
#' summer <- airquality$Month %in% 7:8
#' summary(density_ratio(airquality[summer, c("Wind", "Temp")], airquality[c("Wind", "Temp")]))
#' @export
summary.density_ratio <- function(object, ...) {
  check_dots_empty(...)
  fields <- c("sizes", "loss", "updates", "effective_size", "overlap", "uncovered", "poor_overlap", "balance")
  object <- open_ratio(object, fields)
  more <- list(names = object$schema$names, networks = length(object$networks), groups = object[["groups"]])
  structure(c(object[fields], more, list(na.action = object[["na.action"]])), class = "summary.density_ratio")
}

ratio_heading <- function(x) {
  networks <- paste(x$networks, "networks after", format_count(x$updates), "updates")
  model <- if (x$loss == "lsdr") {
    if (x$networks > 0L) networks else "a constant (networks added nothing)"
  } else {
    if (x$networks > 0L) paste("a regression and", networks) else "a regression (networks added nothing)"
  }
  c(
    paste0(
      "Density ratio of ", format_count(x$sizes[["numerator"]]), " rows to ", format_count(x$sizes[["denominator"]]),
      " rows, by the ", if (x$loss == "lsdr") "least-squares" else "logistic", " loss"
    ),
    if (!is.null(x$groups)) paste0("Groups: ", x$groups[1L], " over ", x$groups[2L]),
    paste0("Columns: ", first_few(x$names, 10L)),
    if (!is.null(x$na.action)) paste0("Missing: ", stats::naprint(x$na.action)),
    paste0("Model: ", model),
    paste0("Overlap: ", round(100 * x$overlap), "% of the mass", if (isTRUE(x$poor_overlap)) " (poor overlap)"),
    coverage_sentence(x$uncovered, x$balance),
    paste0(
      "Effective sample size of the denominator: ", format_count(round(x$effective_size[["after"]])),
      " after weighting, ", format_count(round(x$effective_size[["before"]])), " before"
    )
  )
}

#' @export
print.density_ratio <- function(x, ...) {
  writeLines(ratio_heading(summary(x)))
  invisible(x)
}

#' @rdname summary.density_ratio
#' @export
print.summary.density_ratio <- function(x, digits = 3L, ...) {
  writeLines(c(ratio_heading(x), "", "Means, and their standardised differences before and after weighting:"))
  balance <- x$balance
  balance[c("before", "after")] <- round(balance[c("before", "after")], 3L)
  most <- 30L
  print(balance[sort(utils::head(order(-abs(balance$before)), most)), ], digits = digits)
  if (nrow(balance) > most) cat("and", format_count(nrow(balance) - most), "smaller differences in `$balance`\n")
  invisible(x)
}

#' @export
nobs.density_ratio <- function(object, ...) sum(open_ratio(object, "sizes")$sizes)
