# The convolutional networks of ept() for images of `size`: their height, width and channels.

# Each layer halves the sides that are longer than this, down to a grid on which a dense layer is cheap.
coarsest_side <- 4L

image_latent <- 64L

# The channels of the hidden layers, from the finest grid to the coarsest. In minutes of training, more updates of a
# narrow network beat fewer of a wide one. The smallest images still get two layers.
image_channels <- function(size) {
  depth <- max(ceiling(log2(max(size[1:2]) / coarsest_side)), 2L)
  utils::tail(c(16L, 32L, 64L, 64L), depth)
}

# The channels, height and width of the image and of each hidden layer, as columns.
image_grids <- function(size, channels) {
  halve <- function(sides, layer) ifelse(sides > coarsest_side, ceiling(sides / 2), sides)
  rbind(c(size[3L], channels), do.call(cbind, Reduce(halve, channels, size[1:2], accumulate = TRUE)))
}

# These three give `widths` as layer_sizes() reads them.
image_widths <- function(grids, kinds) matrix(as.integer(rbind(grids, kinds)), 4L)

image_ratio_widths <- function(size, channels, outputs = 1L) {
  kinds <- c(0L, layer_kinds[c(rep("convolution", length(channels)), "dense")])
  image_widths(cbind(image_grids(size, channels), c(outputs, 1L, 1L)), kinds)
}

# A small dense layer comes first. Without it, distant parts of an image do not agree on what it shows.
generator_widths <- function(size, channels, latent) {
  grids <- image_grids(size, channels)[, (length(channels) + 1L):1L]
  kinds <- c(1L, layer_kinds[c("dense", "dense", rep("upsampling", length(channels)))])
  image_widths(cbind(c(latent, 1L, 1L), c(image_latent, 1L, 1L), grids), kinds)
}

# Weights that keep a signal's variance from layer to layer through the ReLUs, and no biases. The last layer's are
# multiplied by `last`, and its channels are raised by `shift`.
random_network <- function(widths, last, shift = 0) {
  sizes <- layer_sizes(widths)
  depth <- length(sizes$inputs)
  # In an upsampling, several patches add up at each pixel.
  overlaps <- sizes$outputs * sizes$patches / apply(widths[1:3, -1L, drop = FALSE], 2L, prod)
  spreads <- sqrt(2 / (sizes$inputs * overlaps)) * c(rep(1, depth - 1L), last)
  biases <- lapply(sizes$outputs, numeric)
  biases[[depth]][] <- shift / overlaps[depth]
  weights <- Map(stats::rnorm, sizes$inputs * sizes$outputs, sd = spreads)
  as_saved_network(unlist(Map(c, weights, biases)))
}
