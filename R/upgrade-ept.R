# Euler particle transport of older formats. Each sample had a space: a scaling of its columns, and then perhaps the
# subtraction of a `mean` and a product with the `inverse_root` of a covariance.

old_whitening <- function(space, width) {
  if (is.null(space[["root"]])) return(NULL)
  map <- check_affine(list(matrix = space$inverse_root, offset = space$mean, inverse = space$root), width)
  replace(map, "offset", list(-drop(space$mean %*% map$matrix)))
}

#' @export
from_format_2.ept <- function(fit) {
  spaces <- unname(check_fit(fit, c("flow", "spaces", "support"))$spaces)
  if (!is.list(fit$flow)) stop_damaged("flow")
  closing <- fit$flow[["closing"]]
  if (!all(vapply(c(spaces, closing), is.list, NA))) stop_damaged("spaces")
  width <- length(fit$support$free)
  fit$margins <- lapply(spaces, function(space) {
    if (is.list(space$scaling) && identical(space$scaling$edge, Inf)) return(rep(list(normal_margin()), width))
    squashed_margins(space$scaling, width)
  })
  fit$whitening <- lapply(spaces, old_whitening, width)
  if (!is.null(closing)) {
    ends <- lapply(closing[c("from", "to")], function(space) check_affine(old_whitening(space, width), width))
    fit$closing <- list(
      matrix = ends$from$matrix %*% ends$to$inverse, offset = drop(colour(rbind(ends$from$offset), ends$to)),
      inverse = ends$to$matrix %*% ends$from$inverse
    )
  }
  if (is.list(fit[["touch_up"]])) fit$touch_up$maps <- upgrade_maps(fit$touch_up$maps)
  fit$flow$fixed <- 0L
  fit$spaces <- fit$flow$closing <- NULL
  fit
}
