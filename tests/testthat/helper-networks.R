# A network in plain R and double precision, with parameters in the saved order: the truth for the compiled one.

# Which value of the `large` grid stands at each place of the patch around each pixel of the `small` one, a column a
# pixel; NA outside the image. A grid is its channels, height and width.
patch_places <- function(large, small) {
  step <- 1 + (small < large)[-1]
  at <- expand.grid(channel = 1:large[1], i = -1:step[1], j = -1:step[2], row = 1:small[2] - 1, col = 1:small[3] - 1)
  row <- at$row * step[1] + at$i
  col <- at$col * step[2] + at$j
  inside <- row >= 0 & row < large[2] & col >= 0 & col < large[3]
  matrix(ifelse(inside, at$channel + large[1] * (row + large[2] * col), NA), ncol = prod(small[-1]))
}

# A layer written out as one dense `matrix` and `shift`.
unrolled <- function(layer, from, to) {
  if (to[4] == layer_kinds[["dense"]]) return(list(matrix = layer$weights, shift = layer$bias))
  pixels <- function(grid) matrix(seq_len(prod(grid[1:3])), grid[1])
  upwards <- to[4] == layer_kinds[["upsampling"]]
  reads <- if (upwards) pixels(from) else patch_places(from[1:3], to[1:3])
  writes <- if (upwards) patch_places(to[1:3], from[1:3]) else pixels(to)
  whole <- list(matrix = matrix(0, prod(from[1:3]), prod(to[1:3])), shift = numeric(prod(to[1:3])))
  for (k in seq_len(ncol(reads))) {
    i <- which(!is.na(reads[, k]))
    j <- which(!is.na(writes[, k]))
    whole$matrix[reads[i, k], writes[j, k]] <- layer$weights[i, j]
    whole$shift[writes[j, k]] <- whole$shift[writes[j, k]] + layer$bias[j]
  }
  whole
}

saved_layers <- function(parameters, widths) {
  sizes <- layer_sizes(widths)
  if (!is.matrix(widths)) widths <- rbind(widths, 1, 1, 0)
  ends <- cumsum((sizes$inputs + 1) * sizes$outputs)
  lapply(seq_along(ends), function(l) {
    own <- parameters[(c(0, ends)[l] + 1):ends[l]]
    count <- sizes$inputs[l] * sizes$outputs[l]
    layer <- list(weights = matrix(own[seq_len(count)], sizes$inputs[l]), bias = own[-seq_len(count)])
    c(layer, unrolled(layer, widths[, l], widths[, l + 1]), bounded = l == length(ends) && widths[4, 1] == 1)
  })
}

input_count <- function(widths) if (is.matrix(widths)) prod(widths[1:3, 1]) else widths[1]

plain_output <- function(layers, x) {
  for (l in seq_along(layers)) x <- sweep((if (l > 1) pmax(x, 0) else x) %*% layers[[l]]$matrix, 2, -layers[[l]]$shift)
  if (layers[[l]]$bounded) tanh(x) else x
}

plain_slope <- function(layers, x) {
  signal <- matrix(1, nrow(x), 1)
  for (l in rev(seq_along(layers))) {
    signal <- signal %*% t(layers[[l]]$matrix)
    if (l > 1) signal <- signal * (plain_output(layers[seq_len(l - 1)], x) > 0)
  }
  signal
}

random_parameters <- function(widths) {
  sizes <- layer_sizes(widths)
  from_saved(as_saved_network(unlist(Map(rnorm, (sizes$inputs + 1) * sizes$outputs, sd = sqrt(2 / sizes$inputs)))))
}

from_saved <- function(saved) readBin(writeBin(saved, raw()), "double", length(saved), size = 4)

# Central differences of a function of a matrix, with one value a row, along each column.
row_differences <- function(f, x, step = 1e-6) {
  vapply(seq_len(ncol(x)), function(j) {
    shift <- step * (col(x) == j)
    as.vector(f(x + shift) - f(x - shift)) / (2 * step)
  }, numeric(nrow(x)))
}

quick_ept <- function(target, ..., settings = list()) {
  quick <- list(particles = 2000, hidden = c(32, 32), batch_size = 128)
  ept(target, ..., control = do.call(ept_control, utils::modifyList(quick, settings)))
}

quick_ratio <- function(...) {
  density_ratio(..., control = ratio_control(hidden = 16, batch_size = 64, max_updates = 100))
}
