# From samples to fitted maps, through the pipeline of R/transform.R.

# -> learn_transform()'s result, with `units`. Only a test of noise cares whether rows are copies. The columns that a
# schema marks as coordinates of one space keep their relative sizes, under the "default" scale.
prepare_maps <- function(points, weights, support, schema, scale, control, series) {
  kept <- list(points = points, weights = weights)
  if (control$stopping == "noise") kept <- distinct_samples(points, weights)
  inputs <- learn_transform(kept$points, kept$weights, support, schema$names, series = series)
  inputs$units <- map_units(inputs$points, inputs$weights, scale, control)
  shared <- if (scale == "default") which(inputs$support$free %in% schema[["shared_unit"]])
  if (length(shared) > 0L) inputs$units$scale[shared] <- sqrt(mean(inputs$units$scale[shared]^2))
  inputs
}

particle_count <- function(control, sizes) {
  if (!is.null(control$particles)) return(control$particles)
  if (control$chain == "independent") sizes[1L] else max(5000L, as.integer(mean(sizes)))
}

# The first map leads from the base to the first sample. `sizes` counts each sample's rows.
fit_map_chain <- function(inputs, control, sizes) {
  fit_maps(inputs$points, inputs$weights, inputs$units, control, particle_count(control, sizes))
}

fit_map_pair <- function(inputs, control) fit_pair(inputs$points, inputs$weights, inputs$units, control)

# A map of many steps learns the source's sampling noise along with the target's shape. If a few steps model the source,
# that noise can be left out: the map is fitted from many draws of the model, as it would be in a chain.
fit_pair <- function(points, weights, units, control) {
  limited <- function(steps) replace(control, "max_steps", min(steps, control$max_steps))
  rows <- nrow(points[[1L]])
  particles <- as.integer(min(4 * rows, 50000))
  if (control$chain == "particles" && control$stopping == "noise" && control$gaussian && particles >= 2 * rows) {
    short <- fit_maps(points, weights, units, limited(24L))
    if (!is_capped(short)) return(short)
    if (!is_capped(fit_maps(points[1L], weights[1L], units, limited(8L), particles))) {
      return(fit_maps(points, weights, units, control, particles)[2L])
    }
  }
  fit_maps(points, weights, units, control)
}
