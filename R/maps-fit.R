# From the `inputs` of R/maps-inputs.R to fitted maps.

# Ten particles a row make our own noise a small part of the data's. Past 10,000 that would cost more than it gains.
particle_count <- function(control, sizes) {
  if (!is.null(control$particles)) return(control$particles)
  if (control$chain == "independent") return(sizes[1L])
  as.integer(max(mean(sizes), clamp(10 * max(sizes), c(4096, 1e4))))
}

# The first map leads from the base to the first sample. `sizes` counts each sample's rows.
fit_map_chain <- function(inputs, control, sizes) fit_input_maps(inputs, control, particle_count(control, sizes))

# A map of many steps would learn the source's sampling noise along with the target's shape. So if only the target has a
# shape that takes steps, the map is fitted from many draws of a model of the source, as it would be in a chain.
# Small samples support too few steps for that to matter.
fit_map_pair <- function(inputs, control) {
  rows <- nrow(inputs$points[[1L]])
  particles <- as.integer(clamp(4 * rows, c(4096, 50000)))
  may_model <- all(
    control$chain == "particles", control$stopping == "noise", control$gaussian, rows >= 500L, particles >= 2 * rows
  )
  if (may_model && has_shape(inputs, 2L, control) && !has_shape(inputs, 1L, control)) {
    return(fit_input_maps(inputs, control, particles)[2L])
  }
  fit_input_maps(inputs, control, 0L)
}

# Whether a brief pursuit from the base to sample `k` takes more steps than chance would.
has_shape <- function(inputs, k, control) {
  if (ncol(inputs$points[[k]]) < 2L) return(FALSE)
  brief <- replace(control, c("patience", "max_steps"), list(1L, 4L))
  is_capped(fit_input_maps(some_samples(inputs, k), brief, clamp(nrow(inputs$points[[k]]), c(1024L, 10000L))))
}

fit_input_maps <- function(inputs, control, particles) {
  totals <- unlist(lapply(inputs$support$snapshots, `[[`, "totals"), recursive = FALSE)
  totalled <- which(inputs$support$free %in% unlist(lapply(totals, `[[`, "columns")))
  margins <- if (control$gaussian) inputs$margins
  fit_maps(inputs$points, inputs$weights, inputs$units, control, particles, margins, totalled)
}
