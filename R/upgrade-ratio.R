# Density ratios of older formats.

# The margin of an older transform, `to_value`, which is straight for `start` scores on either side of 0 and then bends
# smoothly as far as `end`. Its slopes come from neighbouring knots, so those crowd at the change of curvature, and are
# close enough beyond for slopes good to five digits over the first ten scores.
tabulated_margin <- function(to_value, start, end) {
  beyond <- c(1e-5 * 1.3^(0:26), seq(0.02, 10, 0.01), 10 * 1.01^(1:500))
  half <- c(start - 1e-5, start, start + beyond[beyond < end - start - 1e-4], end)
  scores <- c(-rev(half), half)
  values <- to_value(scores)
  kept <- is.finite(4 * values) & c(TRUE, diff(values) > 0) %in% TRUE
  list(scores = scores[kept], values = values[kept], slope = diff(to_value(end + 0:1)))
}

# Beyond this score lie only values of over 1e128 standard deviations.
squash_reach <- 300

# Columns were centred, scaled, and drawn in logarithmically beyond `edge`.
squashed_margins <- function(scaling, width) {
  sound <- is.list(scaling) && is_finite_numbers(scaling$centre, width) && is_finite_numbers(scaling$scale, width)
  if (!sound || !is_number(scaling$edge)) stop_damaged("scaling")
  edge <- scaling$edge
  unsquash <- function(u) clamp(u, c(-edge, edge)) + sign(u) * expm1(pmax(abs(u) - edge, 0))
  Map(function(centre, scale) {
    tabulated_margin(function(u) centre + scale * unsquash(u), edge, squash_reach)
  }, unname(scaling$centre), unname(scaling$scale))
}

#' @export
from_format_2.density_ratio <- function(fit) {
  width <- length(check_fit(fit, c("scaling", "schema"))$schema$names)
  fit$features <- list(
    scored = seq_len(width), margins = squashed_margins(fit$scaling, width), reach = squash_reach,
    indicators = list(column = integer(), value = double(), share = double()), effects = vector("list", width)
  )
  fit$scaling <- NULL
  fit$uncovered <- NA_real_
  fit
}
