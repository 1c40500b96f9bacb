# From the `inputs` of R/maps-inputs.R to fitted maps.

# Ten particles a row make our own noise a small part of the data's. Past 10,000 that would cost more than it gains.
particle_count <- function(control, sizes) {
  if (!is.null(control$particles)) return(control$particles)
  if (control$chain == "independent") return(sizes[1L])
  as.integer(max(mean(sizes), clamp(10 * max(sizes), c(4096, 1e4))))
}

# The first map leads from the base to the first sample. `sizes` counts each sample's rows.
fit_map_chain <- function(inputs, control, sizes) fit_input_maps(inputs, control, particle_count(control, sizes))

fit_map_pair <- function(inputs, control) fit_input_maps(inputs, control, 0L)

fit_input_maps <- function(inputs, control, particles) {
  totals <- unlist(lapply(inputs$support$snapshots, `[[`, "totals"), recursive = FALSE)
  totalled <- which(inputs$support$free %in% unlist(lapply(totals, `[[`, "columns")))
  fit_maps(inputs$points, inputs$weights, inputs$units, control, particles, if (control$gaussian) inputs$margins, totalled)
}
