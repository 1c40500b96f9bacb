#' Euler particle transport on images
#'
#' Given an array of images, [ept()] learns a generator of more like them, from the pixels and with no options.
#' `simulate()` draws new images, `predict()` gives those of chosen latent points, and `update()` trains on.
#'
#' The array is count x height x width, or count x height x width x channels. It needs at least 100 images, with sides
#' of 8 to 64 pixels and 1 to 4 channels, and has at most 1e9 values. Values may lie in any range, such as 0 to 1 or 0
#' to 255. Draws keep to that range, and are whole numbers if the images' are.
#'
#' The method is the outer loop of [ept()] with convolutional networks. In each cycle the generator draws a small batch
#' of particles, the ratio's network takes one update with the gradient penalty, the particles take one Euler step, and
#' the generator takes one update towards where they went. The generator that draws is a moving average over the last
#' twentieth of the cycles.
#'
#' @section Steering:
#' The default is a fixed amount of work, so [set.seed()] fixes the result. It takes a few minutes on two cores, and
#' less for a few hundred images. Set `cycles` or `seconds` in [ept_control()] for more or less. A fit limited by time
#' is not reproducible. A progress bar shows how much is done.
#'
#' Every few seconds the generator's draws are compared with the images, by the [mmd2()] between their features under a
#' random network. The fit keeps the latest generator that was not clearly worse than the best. An interrupt ends
#' training with a warning, and returns the fit as it stood at the last of these checks.
#'
#' A generator that sees a few hundred images many times may draw near copies of them. It does not keep them private.
#'
#' @param object,x A fit from [ept()] on images.
#' @param nsim The number of images to draw.
#' @inheritParams predict.ept
#' @param newdata Latent points: a matrix of standard normal values with a column for each of the generator's inputs,
#'   by default 64.
#' @param target,weights_target The images to train on, and their weights. A fit does not hold its images, so by default
#'   these are found again by their names in its call, as [stats::update()] finds a model's data.
#' @param cycles,seconds How much longer to train. The default is the fit's own budget again.
#' @return `simulate()` and `predict()` return an array like `target`. `update()` returns the fit, trained further.
#'   Its `history` has a row for each check: the `cycle`, the ratio network's mean `loss` and `gradient_norm` since the
#'   last, and the `distance` of the draws from the images. `summary()` returns a list of class `summary.ept_images`.
#' @seealso [plot.ept_images()], and `vignette("ept")` for digits, clothes and photographs.
#' @examples
#' set.seed(1)
#' bump <- function(centre) exp(-(1:8 - centre)^2 / 3)
#' spots <- aperm(replicate(500, outer(bump(runif(1, 2, 7)), bump(runif(1, 2, 7)))), c(3, 1, 2))
#' small <- ept_control(cycles = 200, hidden = c(16, 32), generator_hidden = c(16, 32))
#' flow <- update(ept(spots, control = small))
#' flow
#' dim(simulate(flow, 10))
#' plot(flow)
#' @name ept-images
NULL

image_endings <- c(
  cycles = "as planned", seconds = "until the time was up", interrupt = "until an interrupt",
  diverged = "until training diverged"
)

#' @export
open_model.ept_images <- function(fit, arg = "fit") {
  fit <- check_fit(upgrade_fit(fit), c("generator", "widths", "form", "latent", "control", "count", "kept_cycle"))
  check_image_form(fit$form)
  if (!isTRUE(fit$divergence %in% names(divergences))) stop_damaged("divergence")
  if (!isTRUE(fit$ending %in% names(image_endings))) stop_damaged("ending")
  grids <- if (is.list(fit$widths) && identical(nrow(fit$widths$generator), 4L)) c(fit$widths$generator[1:3, ])
  ends <- c(fit$latent, 1L, 1L, fit$form$size[c(3L, 1:2)])
  if (!identical(c(grids[1:3], utils::tail(grids, 3L)), ends)) stop_damaged("widths")
  fit
}

images_at <- function(fit, latent) restore_images(as_shades(generate(fit, latent), fit$form$size), fit$form)

#' @rdname ept-images
#' @export
simulate.ept_images <- function(object, nsim = 1, seed = NULL, ...) {
  check_dots_empty(...)
  fit <- open_model(object, "object")
  nsim <- check_count(nsim, 0)
  check_output_size(nsim, max(prod(fit$form$size), fit$latent))
  with_simulation_seed(seed, images_at(fit, normal_matrix(nsim, fit$latent)))
}

#' @rdname ept-images
#' @export
predict.ept_images <- function(object, newdata = NULL, ...) {
  check_dots_empty(...)
  fit <- open_model(object, "object")
  if (is.null(newdata)) stop_mongeflow("argument", "`newdata` is needed. For new images, use simulate().")
  read <- read_newdata(newdata, list(names = paste0("V", seq_len(fit$latent))))
  if (!all(read$complete)) stop_mongeflow("missing", "`newdata` is missing in row ", which.min(read$complete), ".")
  check_output_size(nrow(read$points), prod(fit$form$size))
  images_at(fit, read$points)
}

#' @export
fitted.ept_images <- function(object, ...) {
  stop_mongeflow("argument", "a generator of images keeps no particles. Use simulate().")
}

#' @rdname ept-images
#' @importFrom stats update
#' @export
update.ept_images <- function(object, target = NULL, weights_target = NULL, cycles = NULL, seconds = NULL, ...) {
  check_dots_empty(...)
  fit <- check_fit(open_model(object, "object"), c("state", "framed", "call"))
  budget <- ept_control(cycles = cycles, seconds = seconds)
  fit$control <- unclass(as_control(fit$control, "ept_control"))
  if (!identical(names(which(lengths(fit$state) > 0L)), c("generator", "average", "ratio"))) stop_damaged("state")
  if (!isTRUE(fit$control$particles >= fit$control$batch_size && fit$control$step_size > 0)) stop_damaged("control")
  if (is.null(cycles) && is.null(seconds)) budget <- fit$control
  if (is.null(target)) {
    caller <- parent.frame()
    find <- function(name) {
      tryCatch(eval(fit$call[[name]], caller), error = function(condition) {
        stop_mongeflow("argument", "the fit's ", backtick(name), " cannot be found again. Give the images as `target`.")
      })
    }
    target <- find("target")
    if (is.null(weights_target)) weights_target <- find("weights_target")
  }
  if (!is_image_array(target)) stop_argument("target", "an array of images", target)
  images <- read_images(target, weights_target)
  check_same_form(images$form, fit$form)
  fit$count <- nrow(images$values)
  train_images(fit, pack_images(images, fit$form), budget[["cycles"]], budget[["seconds"]])
}

# Other images may reach a little further or less far, but not to another scale.
check_same_form <- function(new, old) {
  if (identical(new$size, old$size) && max(abs(new$range - old$range)) < diff(old$range) / 2) return(invisible())
  shown <- function(form) paste(format_size(form), "with values from", paste(signif(form$range, 3L), collapse = " to "))
  stop_mongeflow("argument", "`target` has images of ", shown(new), ", but the fit's are ", shown(old), ".")
}

format_size <- function(form) paste(form$size[c(TRUE, TRUE, form$size[3L] > 1L)], collapse = " x ")

#' @rdname ept-images
#' @export
summary.ept_images <- function(object, ...) {
  check_dots_empty(...)
  fit <- open_model(object, "object")
  structure(c(fit[c("divergence", "form", "count", "latent", "ending", "kept_cycle")], list(
    cycles = cycles_run(fit), parameters = length(fit$generator), history = fit[["history"]]
  )), class = "summary.ept_images")
}

image_heading <- function(x) {
  c(
    paste("Euler particle transport by the", divergences[[x$divergence]], "divergence"),
    paste("Target:", format_count(x$count), "images of", format_size(x$form)),
    paste("Generator:", x$latent, "inputs and", format_count(x$parameters), "parameters"),
    paste0("Cycles: ", format_count(x$cycles), ", ", image_endings[[x$ending]]),
    if (x$kept_cycle < x$cycles) paste0("Kept: cycle ", format_count(x$kept_cycle), ", since later ones were worse")
  )
}

#' @rdname ept-images
#' @export
print.ept_images <- function(x, ...) {
  writeLines(image_heading(summary(x)))
  invisible(x)
}

#' @export
print.summary.ept_images <- function(x, digits = 3L, ...) {
  writeLines(c(image_heading(x), ""))
  if (!is.null(x$history)) print(x$history[evenly_spaced(nrow(x$history), 8L), ], digits = digits, row.names = FALSE)
  invisible(x)
}

#' @export
nobs.ept_images <- function(object, ...) open_model(object, "object")$count

#' @exportS3Method generics::tidy
tidy.ept_images <- function(x, ...) summary(x)$history

#' @exportS3Method generics::glance
glance.ept_images <- function(x, ...) {
  report <- summary(x)
  kept <- report$history$distance[report$history$cycle == report$kept_cycle]
  data.frame(nobs = report$count, cycles = report$cycles, distance = c(kept, NA_real_)[1L])
}
