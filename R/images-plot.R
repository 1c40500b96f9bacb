#' Plot a generator of images
#'
#' * `"draws"` shows a grid of new images, the first drawn and none left out, below some of the real ones if the fit
#'   kept its data. They are the same each time, and R's random numbers are left as they were.
#' * `"frames"` shows the particles' evolution. Each column is one latent point, and each row a later cycle.
#' * `"history"` shows the ratio network's loss, the length of its gradient, and the draws' distance from the images.
#'
#' Three or four channels are shown as red, green and blue; of one or two, the first is shown in grey.
#'
#' @param x A fit from [ept()] on images.
#' @param type One of the three above.
#' @param grid Two whole numbers: the rows and columns of draws.
#' @param ... Arguments for [plot.default()], such as `main`.
#' @return `x`, invisibly.
#' @inherit ept-images examples
#' @export
plot.ept_images <- function(x, type = c("draws", "frames", "history"), grid = c(8, 12), ...) {
  fit <- open_model(x, "x")
  type <- check_choice(type)
  if (type == "history") {
    history <- check_fit(fit, "history")$history
    plot_curves(history$cycle, "Cycle", history[c("loss", "gradient_norm", "distance")], list(...))
  } else if (type == "frames") {
    frames <- check_fit(fit, "frames")$frames
    frames <- frames[evenly_spaced(length(frames), 10L)]
    sheets <- lapply(frames, image_sheet, nrow(frames[[1L]]))
    names(sheets) <- format_count(as.double(names(frames)))
    draw_sheets(sheets, 0, utils::modifyList(list(main = "Particles by cycle"), list(...)))
  } else {
    sheets <- list(Drawn = drawn_sheet(fit, grid))
    real <- fit[["data"]][seq_len(min(2L, kept_images %/% grid[2L]) * grid[2L]), , , , drop = FALSE]
    if (!is.null(real)) sheets <- c(list(Real = image_sheet(real, grid[2L])), sheets)
    draw_sheets(sheets, fit$form$size[1L] / 4, list(...))
  }
  invisible(x)
}

#' @exportS3Method ggplot2::autoplot
autoplot.ept_images <- function(object, grid = c(8, 12), ...) {
  check_dots_empty(...)
  sheet <- drawn_sheet(open_model(object, "object"), grid)
  ggplot2::ggplot() + ggplot2::annotation_raster(sheet, -Inf, Inf, -Inf, Inf) + ggplot2::theme_void() +
    ggplot2::theme(aspect.ratio = nrow(sheet) / ncol(sheet))
}

drawn_sheet <- function(fit, grid) {
  if (!is.numeric(grid) || length(grid) != 2L) stop_argument("grid", "the numbers of rows and of columns", grid)
  grid <- vapply(grid, check_count, 1L, max = 50, arg = "grid")
  latent <- with_simulation_seed(1L, normal_matrix(prod(grid), fit$latent))
  image_sheet(as_bytes(as_shades(generate(fit, latent), fit$form$size)), grid[2L])
}

# An array of bytes as one raster with `across` images in a row.
image_sheet <- function(bytes, across) {
  size <- dim(bytes)[-1L]
  down <- nrow(bytes) / across
  channels <- if (size[3L] >= 3L) 1:3 else rep(1L, 3L)
  shades <- array(as.integer(bytes), c(across, down, size))[, , , , channels, drop = FALSE]
  grDevices::as.raster(array(aperm(shades, c(3L, 2L, 4L, 1L, 5L)), c(size[1:2] * c(down, across), 3L)), max = 255L)
}

# Rasters of one width, from the top down with `gap` pixels between them, each named at its left.
draw_sheets <- function(sheets, gap, extras) {
  heights <- vapply(sheets, nrow, 1L)
  bottoms <- gap - cumsum(heights + gap)
  width <- ncol(sheets[[1L]])
  top <- if (is.null(extras[["main"]])) 0.3 else 2
  before <- graphics::par(mar = c(0.3, 3.8, top, 0.3))
  on.exit(graphics::par(before))
  plain <- list(asp = 1, axes = FALSE, xaxs = "i", yaxs = "i", xlab = "", ylab = "")
  open_plot(c(0, width), c(min(bottoms), 0), plain, extras)
  Map(graphics::rasterImage, sheets, 0, bottoms, width, bottoms + heights, interpolate = FALSE)
  graphics::text(0, bottoms + heights / 2, names(sheets), pos = 2L, xpd = NA)
}
