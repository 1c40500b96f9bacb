# Converts a fit of an older format, once, at the door. Only the R/upgrade*.R files know of old formats.

upgrade_fit <- function(fit) {
  if (check_fit(fit)$format == format_version) return(fit)
  samples <- if (is.list(fit[["data"]])) fit$data[["points"]]
  if (!is.null(fit[["support"]])) fit$support <- upgrade_support(fit$support, samples)
  if (inherits(fit, "ppmm") && is.list(fit[["data"]])) fit$data <- number_rows(fit$data)
  fit <- from_format_2(fit)
  fit$format <- format_version
  fit
}

# Format 1 is format 2 without some of its optional parts, so one step serves both.
from_format_2 <- function(fit) UseMethod("from_format_2")

#' @export
from_format_2.default <- function(fit) fit

# Old maps kept only the rows that had weight, and not their numbers.
number_rows <- function(data) {
  sizes <- lapply(data$points, NROW)
  c(data, list(rows = lapply(sizes, seq_len), n_input = sizes))
}
