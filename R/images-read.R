# Arrays of images in and out. A `form` holds what it takes to give back images like the user's: their `size` (height,
# width and channels), the `range` of their values, whether those are `whole`, their storage `mode`, and their
# `dimnames`, one for each axis that the user's array had.

image_sides <- c(8L, 64L)
most_channels <- 4L

# More than the longest side, so that the count cannot be mistaken for one. A generator could only copy fewer.
least_images <- 100L

is_image_array <- function(x) is.array(x) && length(dim(x)) > 2L

fits_image_axes <- function(axes) {
  all(axes[2:3] >= image_sides[1L] & axes[2:3] <= image_sides[2L]) && c(axes, 1L)[4L] %in% seq_len(most_channels)
}

# The other common orders: channels second as in PyTorch, and images last as simplify2array() leaves them.
swapped_axes <- list(c(3L, 1L, 2L), c(1L, 3L, 4L, 2L), c(4L, 1L, 2L, 3L), c(3L, 1L, 2L, 4L), c(4L, 2L, 3L, 1L))

check_image_axes <- function(axes) {
  stop_axes <- function(kind, ...) {
    stop_mongeflow(kind, "`target` is an array of ", paste(format_count(axes), collapse = " x "), ". ", ...)
  }
  expected <- "Images must be count x height x width, or count x height x width x channels"
  if (length(axes) > 4L) stop_axes("axes", expected, ".")
  usable <- function(axes) axes[1L] >= least_images && fits_image_axes(axes)
  if (!usable(axes)) {
    swap <- Find(function(order) length(order) == length(axes) && usable(axes[order]), swapped_axes)
    if (!is.null(swap)) {
      stop_axes("axes", "Its axes look swapped. ", expected, ": try aperm(target, c(", toString(swap), ")).")
    }
    if (fits_image_axes(axes)) stop_axes("size", "A generator needs at least ", least_images, " images.")
    stop_axes(
      "limit", expected, ", with sides of ", image_sides[1L], " to ", image_sides[2L], " pixels and 1 to ",
      most_channels, " channels. Resize or crop them."
    )
  }
  if (prod(axes) > size_limits[["output"]]) {
    stop_axes("limit", "The limit is ", format_count(size_limits[["output"]]), " values. Use a sample of the images.")
  }
}

# -> list(values: the array as doubles; weights: NULL or one an image; form)
read_images <- function(x, weights) {
  if (!is.numeric(x) && !is.logical(x) && !is.raw(x)) stop_argument("target", "an array of numbers", x)
  axes <- dim(x)
  check_image_axes(axes)
  names <- c(rep(list(NULL), 3L), if (length(axes) == 4L) list(dimnames(x)[[4L]]))
  form <- list(size = c(axes[-1L], 1L)[1:3], mode = typeof(x), dimnames = names)
  if (!is.double(x)) storage.mode(x) <- "double"
  form$range <- c(min(x), max(x))
  if (!is.finite(diff(form$range))) {
    place <- c(which(!is.finite(x)), which.max(abs(x)))[1L]
    stop_mongeflow(
      "missing", "`target` holds ", x[place], " in image ", format_count((place - 1) %% axes[1L] + 1),
      ". Every pixel must be a finite number."
    )
  }
  if (diff(form$range) == 0) stop_mongeflow("column", "every pixel is the same, so there is nothing to transport.")
  form$whole <- form$mode != "double" || is_whole_array(x)
  weights <- as_weights(weights, axes[1L], "weights_target")
  weighted_rows(weights, "weights_target")
  list(values = x, weights = if (!is.null(weights)) weights / max(weights), form = form)
}

# In pieces, so that fractions are found at once and nothing is copied whole.
is_whole_array <- function(x, piece = 1e6) {
  for (first in seq(1, length(x), piece)) {
    values <- x[first:min(first + piece - 1, length(x))]
    if (any(values != round(values))) return(FALSE)
  }
  TRUE
}

# The networks keep a pixel's channels together, and R keeps them furthest apart. For each value of a network's image,
# its place in R's.
channels_together <- function(size) as.vector(t(matrix(seq_len(prod(size)), ncol = size[3L])))

# As the networks see them: with values from -1 to 1, packed once for every stage of training.
pack_images <- function(images, form) {
  half <- diff(form$range) / 2
  packed <- .Call(C_pack_points, images$values, channels_together(form$size) - 1L, form$range[1L] + half, half)
  list(packed = packed, width = prod(form$size), weights = images$weights, held_out = 0L)
}

# `count` of the packed images, drawn by weight, a row each.
sample_packed <- function(target, count) {
  images <- ncol(target$packed)
  rows <- sample.int(images, count, count > images || !is.null(target$weights), target$weights)
  bits <- writeBin(as.vector(target$packed[seq_len(target$width), rows]), raw())
  matrix(readBin(bits, "double", target$width * count, size = 4L), count, byrow = TRUE)
}

# The networks' `rows` as an array of count x height x width x channels, with values from 0 to 1.
as_shades <- function(rows, size) {
  rows[, channels_together(size)] <- (rows + 1) / 2
  dim(rows) <- c(nrow(rows), size)
  rows
}

restore_images <- function(shades, form) {
  images <- clamp(form$range[1L] + diff(form$range) * shades, form$range)
  if (form$whole) images <- round(images)
  storage.mode(images) <- form$mode
  dim(images) <- dim(shades)[seq_along(form$dimnames)]
  if (any(lengths(form$dimnames) > 0L)) dimnames(images) <- form$dimnames
  images
}

check_image_form <- function(form) {
  if (!is.list(form) || !is.integer(form$size) || length(form$size) != 3L) stop_damaged("form")
  sound <- c(
    isTRUE(fits_image_axes(c(1L, form$size))), is_finite_numbers(form$range, 2L), is.logical(form$whole),
    isTRUE(form$mode %in% c("double", "integer", "logical", "raw")), length(form$dimnames) %in% 3:4
  )
  if (!all(sound)) stop_damaged("form")
}
