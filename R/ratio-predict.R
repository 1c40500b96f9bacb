#' Evaluate a density ratio
#'
#' @param object A fit from [density_ratio()].
#' @param newdata A vector, matrix or data frame with the fit's columns. The default is the denominator; to weight its
#'   rows, prefer [importance_weights()].
#' @param type `"ratio"`, `"log_ratio"`, `"gradient"` for the gradient of the ratio, or `"log_gradient"` for that of the
#'   log ratio. Gradients are in the data's units, and are 0 for a category or at a point mass.
#' @param ... Must be empty.
#' @return A number for each row, or for gradients the same kind of container as `newdata`. Rows with missing values
#'   give `NA`.
#' @examples
#' set.seed(1)
#' fit <- density_ratio(iris[iris$Species == "versicolor", 1:2], iris[1:2])
#' predict(fit, iris[c(1, 51, 101), ])
#' predict(fit, iris[c(1, 51, 101), ], type = "gradient")
#' @export
predict.density_ratio <- function(object, newdata, type = c("ratio", "log_ratio", "gradient", "log_gradient"), ...) {
  check_dots_empty(...)
  object <- open_ratio(object)
  type <- check_choice(type)
  if (missing(newdata) || is.null(newdata)) newdata <- input_rows(kept_sample(object, "denominator"), object$schema)
  read <- read_newdata(newdata, object$schema)
  read$schema$levels <- NULL # gradients are numbers
  found <- evaluate_ratio(object, read$points, slopes = endsWith(type, "gradient"))
  # Far outside the data the quadratic can exceed what exp() holds.
  ratio <- exp(pmin(found$log_ratio, 500))
  switch(type,
    ratio = restore_rows(ratio, read),
    log_ratio = restore_rows(found$log_ratio, read),
    gradient = restore_container(ratio * found$slope, read),
    log_gradient = restore_container(found$slope, read)
  )
}

# The fit's `log_ratio` at clean points, and its `slope` in the data's units if asked for.
evaluate_ratio <- function(fit, points, slopes = FALSE) {
  result <- list(log_ratio = double(nrow(points)), slope = if (slopes) array(0, dim(points)))
  for (rows in row_blocks(nrow(points), feature_count(fit$features))) {
    part <- evaluate_ratio_rows(fit, points[rows, , drop = FALSE], slopes)
    result$log_ratio[rows] <- part$log_ratio
    if (slopes) result$slope[rows, ] <- part$slope
  }
  result
}

evaluate_ratio_rows <- function(fit, points, slopes) {
  x <- feature_values(fit$features, points)
  network <- list(output = 0, slope = 0)
  if (length(fit$networks) > 0L) network <- evaluate_networks(fit$networks, fit$widths, x, slopes)
  if (NCOL(network$output) != 1L) stop_damaged("widths")
  output <- check_finite_result(as.vector(regression_values(list(fit$regression), x) + network$output))
  result <- list(log_ratio = output_log_ratio(output, fit$loss))
  if (!slopes) return(result)
  slope <- column_slopes(fit$features, points, x, regression_slope(fit$regression, x) + network$slope)
  if (fit$loss == "lsdr") slope <- slope * ifelse(output > least_lsdr_ratio, 1 / output, 0)
  c(result, list(slope = slope))
}
