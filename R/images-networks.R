# The convolutional networks of ept() for images of `size`: their height, width and channels.

# Each layer halves the sides that are longer than this, down to a grid on which a dense layer is cheap.
coarsest_side <- 4L

# The channels of the hidden layers, from the finest grid to the coarsest. Doubling them as the sides halve gives each
# layer about the same work. The smallest images still get two layers.
image_channels <- function(size) {
  depth <- max(ceiling(log2(max(size[1:2]) / coarsest_side)), 2L)
  as.integer(128 / 2^((depth - 1L):0))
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

generator_widths <- function(size, channels, latent) {
  grids <- image_grids(size, channels)
  kinds <- c(1L, layer_kinds[c("dense", rep("upsampling", length(channels)))])
  image_widths(cbind(c(latent, 1L, 1L), grids[, rev(seq_len(ncol(grids))), drop = FALSE]), kinds)
}

# Weights that keep a signal's variance from layer to layer through the ReLUs, and no biases. The last layer's are
# multiplied by `last`.
random_network <- function(widths, last) {
  sizes <- layer_sizes(widths)
  # The inputs that reach one value of the layer's output: in an upsampling, several patches add up there.
  reaching <- sizes$inputs * sizes$outputs * sizes$patches / apply(widths[1:3, -1L, drop = FALSE], 2L, prod)
  spreads <- sqrt(2 / reaching) * replace(rep(1, length(reaching)), length(reaching), last)
  layer <- function(inputs, outputs, spread) c(stats::rnorm(inputs * outputs, sd = spread), numeric(outputs))
  as_saved_network(unlist(Map(layer, sizes$inputs, sizes$outputs, spreads)))
}
