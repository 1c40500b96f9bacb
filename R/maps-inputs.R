# What ppmm() and dppmm() fit their maps to: samples that have passed through the pipeline of R/transform.R.

# -> learn_conditional_transform()'s result, with the maps' `units`. Only a test of noise cares whether rows are copies.
# The columns that a schema marks as coordinates of one space keep their relative sizes, under the "default" scale.
learn_map_inputs <- function(points, weights, support, schema, scale, control, times, series) {
  kept <- list(points = points, weights = weights)
  if (control$stopping == "noise") kept <- distinct_samples(points, weights)
  inputs <- learn_conditional_transform(kept$points, kept$weights, support, schema, times, series = series)
  units <- map_units(inputs[["numbers"]] %||% inputs$points, inputs$weights, scale, control)
  columns <- (inputs$groups$numbers %||% seq_along(schema$names))[inputs$support$free]
  shared <- if (scale == "default") which(columns %in% schema[["shared_unit"]])
  if (length(shared) > 0L) units$scale[shared] <- sqrt(mean(units$scale[shared]^2))
  inputs$units <- if (is.null(inputs[["conditioning"]])) units else residual_units(inputs, units$scale, scale, control)
  inputs
}

# Units in which a move of the residuals costs about what it would in the `lengths` of the numbers themselves.
residual_units <- function(inputs, lengths, scale, control) {
  units <- map_units(inputs$points, inputs$weights, if (scale == "range") scale else "robust", control)
  labels <- inputs$labels[[1L]][some_rows(nrow(inputs$labels[[1L]]), 100L), , drop = FALSE]
  spans <- lapply(evenly_spaced(length(inputs$points), 3L), function(k) {
    at <- function(side) {
      residuals <- matrix(units$centre + side * units$scale, nrow(labels), length(lengths), byrow = TRUE)
      from_core(inputs, residuals, labels, k)
    }
    colMeans(abs(at(1) - at(-1)))
  })
  # Beyond a thousandfold, a column's part in the cost is already nil.
  sizes <- pmax(Reduce(`+`, spans) / lengths, .Machine$double.xmin)
  list(centre = units$centre, scale = units$scale / pmax(sizes / max(sizes), 1e-3), lengths = lengths)
}

# One unit for each free number, in which its movement is measured.
number_lengths <- function(fit) fit$units[["lengths"]] %||% fit$units$scale

# The fields that a fit keeps of its `inputs`.
transform_fields <- function(inputs) inputs[intersect(c("units", "support", "groups", "conditioning"), names(inputs))]

map_chain <- function(inputs, control, sizes) respect_clusters(fit_map_chain(inputs, control, sizes), inputs, control)

map_pair <- function(inputs, control) respect_clusters(fit_map_pair(inputs, control), inputs, control)

# Some of the samples in `inputs`.
some_samples <- function(inputs, chosen) {
  for (part in c("points", "weights", "margins")) inputs[part] <- list(inputs[[part]][chosen])
  inputs
}

# A map's own cost leaves out what the conditioning or a plan moves. So it is measured anew, on some rows of the
# first of its `pair` of samples.
with_whole_cost <- function(map, inputs, pair) {
  from <- pair[1L]
  to <- pair[2L]
  if (is.null(inputs[["conditioning"]]) && !is_piecewise(list(map))) return(map)
  some <- some_rows(nrow(inputs$points[[from]]), 1000L)
  labels <- move_labels(inputs[["groups"]], inputs[["labels"]][[from]][some, , drop = FALSE], from, to)
  starts <- (inputs[["numbers"]] %||% inputs$points)[[from]][some, , drop = FALSE]
  residuals <- run_maps(inputs$points[[from]][some, , drop = FALSE], list(map), inputs$units)[[1L]]
  squares <- scaled_distances(from_core(inputs, residuals, labels, to) - starts, 0, number_lengths(inputs))^2
  replace(map, "cost", sqrt(weighted_means(cbind(squares), inputs$weights[[from]][some])))
}
