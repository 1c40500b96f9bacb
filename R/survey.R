# What resampling needs of a design of the survey package, as a plain list with entries for each of its rows:
# `stages` (see R/resample.R) and `calibrations`, or its own `replicates`; and `df`, its degrees of freedom.

sampling_design <- function(design) {
  df <- max(survey::degf(design), 1)
  if (inherits(design, "svyrep.design")) return(list(replicates = design_replicates(design), df = df))
  list(stages = design_stages(design), calibrations = design_calibrations(design), df = df)
}

# As in survey's own variances, a later stage counts by the sampling fractions of those before it, so without a finite
# population correction only the first counts. A subset of a design remembers how many units each stratum had.
design_stages <- function(design) {
  stages <- list()
  reach <- 1
  for (stage in seq_len(if (is.null(design$fpc$popsize)) 1L else ncol(design$cluster))) {
    sizes <- design$fpc$sampsize[, stage]
    fraction <- if (is.null(design$fpc$popsize)) 0 else pmin(unname(sizes / design$fpc$popsize[, stage]), 1)
    stages[[stage]] <- new_stage(design$cluster[[stage]], design$strata[[stage]], sizes, sqrt(reach * (1 - fraction)))
    reach <- reach * fraction
  }
  stages
}

# Each is a regression, list(qr, scale), or a set of post-strata, list(groups, scale), in the order in which to undo
# them. Raking takes its margins in turn, ten times over, as survey does.
design_calibrations <- function(design) {
  post_strata <- function(index) list(groups = match(index, unique(index)), scale = as.vector(attr(index, "weights")))
  steps <- lapply(design$postStrata, function(step) {
    if (inherits(step, "raking")) return(rep(lapply(step, post_strata), 10L))
    if (!inherits(step, "greg_calibration")) return(list(post_strata(step)))
    if (step$stage == 0) list(list(qr = step$qr, scale = as.vector(step$w)))
  })
  rev(do.call(c, steps))
}

# Takes from the relative `changes` in the weights whatever would move the calibrated totals.
recalibrate <- function(changes, calibration) {
  weighted <- changes * calibration$scale
  if (is.null(calibration[["groups"]])) return(as.vector(qr.resid(calibration$qr, weighted)) / calibration$scale)
  totals <- rowsum(cbind(weighted, calibration$scale), calibration$groups)
  changes - (totals[, 1L] / totals[, 2L])[calibration$groups]
}

# The relative changes that each replicate makes to the weights, scaled so that their squares add up to the variance.
design_replicates <- function(design) {
  weights <- unlist(stats::weights(design, "sampling"), use.names = FALSE)
  changes <- unname(as.matrix(stats::weights(design, "analysis"))) / weights - 1
  changes[weights == 0, ] <- 0
  scales <- sqrt(design$scale * rep_len(design$rscales, ncol(changes)))
  list(changes = changes * by_column(scales, changes), jackknife = startsWith(design$type, "JK"))
}

# A jackknife replicate changes one unit, so it takes them all, with random signs, to make one like a bootstrap's.
draw_replicate <- function(replicates) {
  count <- ncol(replicates$changes)
  if (replicates$jackknife) return(drop(replicates$changes %*% sample(c(-1, 1), count, replace = TRUE)))
  sqrt(count) * replicates$changes[, sample.int(count, 1L)]
}
