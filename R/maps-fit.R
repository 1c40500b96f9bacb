# From samples to fitted maps, through the pipeline of R/transform.R.

# -> learn_transform()'s result, with `units`. Only a test of noise cares whether rows are copies. The columns that a
# schema marks as coordinates of one space keep their relative sizes, under the "default" scale.
prepare_maps <- function(points, weights, support, schema, scale, control, series) {
  kept <- list(points = points, weights = weights)
  if (control$stopping == "noise") kept <- distinct_samples(points, weights)
  inputs <- learn_transform(kept$points, kept$weights, support, schema$names, series = series)
  inputs["margins"] <- list(if (control$gaussian) mark_totals(inputs$margins, inputs$support))
  inputs$units <- map_units(inputs$points, inputs$weights, scale, control)
  shared <- if (scale == "default") which(inputs$support$free %in% schema[["shared_unit"]])
  if (length(shared) > 0L) inputs$units$scale[shared] <- sqrt(mean(inputs$units$scale[shared]^2))
  inputs
}

mark_totals <- function(margins, support) {
  if (check_support(support)) return(margins)
  lapply(seq_along(margins), function(k) {
    totalled <- unlist(lapply(facts_at(support, k)$totals, `[[`, "columns"))
    structure(margins[[k]], totalled = if (length(totalled) > 0L) which(support$free %in% totalled))
  })
}

# Ten particles a row make our own noise a small part of the data's. Past 10,000 that would cost more than it gains.
particle_count <- function(control, sizes) {
  if (!is.null(control$particles)) return(control$particles)
  if (control$chain == "independent") return(sizes[1L])
  as.integer(max(mean(sizes), clamp(10 * max(sizes), c(4096, 1e4))))
}

# The first map leads from the base to the first sample. `sizes` counts each sample's rows.
fit_map_chain <- function(inputs, control, sizes) {
  fit_maps(inputs$points, inputs$weights, inputs$units, control, particle_count(control, sizes), inputs$margins)
}

fit_map_pair <- function(inputs, control) {
  fit_maps(inputs$points, inputs$weights, inputs$units, control, 0L, inputs$margins)
}
