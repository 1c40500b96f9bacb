# The conditioning stage: for each sample, an invertible transform from the numbers' normal scores to residuals that no
# longer depend on the labels. From residuals back to scores, its layers are:
#   shapes    where the residuals of some groups differ in more than location and scale, a map for each of those groups
#   effects   a location and a scale for each row (R/transform-condition-effects.R)
#   strata    for each large group, the curves that turn the margins so far into its own
#   overall   the curves that make each column standard normal again
# The last two calibrate, so that margins and means are right in large groups and overall, whatever the first two miss.

# `scores`, `labels` and `weights` are lists by sample. Gives the stage, and each sample's residuals to fit a core to.
fit_conditioning <- function(scores, labels, weights, groups) {
  codes <- lapply(labels, label_codes, groups = groups)
  effects <- fit_effects(groups, scores, labels, codes, weights)
  fits <- lapply(seq_along(scores), function(k) {
    rows <- c(predict_effects(effects, groups, labels[[k]], k), list(scores = scores[[k]], codes = codes[[k]]))
    rows$weights <- weights[[k]]
    rows$residuals <- (rows$scores - rows$location) / rows$scale
    shapes <- fit_shapes(groups, rows)
    rows$shape <- find_leaves(groups, shapes$tree, rows$codes)
    residuals <- run_shapes(shapes, rows$shape, rows$residuals, FALSE)$points
    list(stage = c(list(shapes = shapes), fit_calibration(groups, rows)), residuals = residuals)
  })
  stage <- list(effects = effects, samples = lapply(fits, `[[`, "stage"))
  list(stage = stage, residuals = lapply(fits, `[[`, "residuals"))
}

rows_by_leaf <- function(leaves, count) {
  split(seq_along(leaves), structure(leaves, levels = as.character(seq_len(count)), class = "factor"))
}

# Applies `run(points, leaf)`, which gives list(points, log_jacobian), to the rows of each leaf.
by_leaf <- function(points, leaves, count, run) {
  if (count == 1L) return(run(points, 1L))
  log_jacobian <- double(nrow(points))
  rows <- rows_by_leaf(leaves, count)
  for (leaf in which(lengths(rows) > 0L)) {
    moved <- run(points[rows[[leaf]], , drop = FALSE], leaf)
    points[rows[[leaf]], ] <- moved$points
    log_jacobian[rows[[leaf]]] <- moved$log_jacobian
  }
  list(points = points, log_jacobian = log_jacobian)
}

# Features that are about orthonormal in the whole sample: four waves along each margin, then products of the leading
# principal components, and for a few of those, products with squares, which see curved dependence.
shape_features <- function(residuals) {
  scores <- to_scores(residuals, fit_margins(residuals))
  angles <- pi * stats::pnorm(scores[, seq_len(min(ncol(scores), 64L)), drop = FALSE])
  waves <- cos(cbind(angles, 2 * angles, 3 * angles, 4 * angles))
  if (ncol(scores) == 1L) return(waves)
  axes <- eigen(crossprod(scores) / nrow(scores), symmetric = TRUE)
  kept <- seq_len(min(sum(axes$values > 1e-8), 12L))
  white <- clamp(scores %*% (axes$vectors[, kept] / rep(sqrt(axes$values[kept]), each = ncol(scores))), c(-3, 3))
  pairs <- which(outer(kept, kept, `<=`), arr.ind = TRUE)
  curved <- which(diag(min(length(kept), 4L)) == 0, arr.ind = TRUE)
  cbind(waves, white[, pairs[, 1L]] * white[, pairs[, 2L]], white[, curved[, 1L]] * (white[, curved[, 2L]]^2 - 1))
}

# A group gets a map of its own, from the normal distribution, on clear evidence: the map brings its own noise.
fit_shapes <- function(groups, rows) {
  some <- some_rows(nrow(rows$codes), 20000L)
  tree <- grow_tree(
    groups, rows$codes[some, , drop = FALSE], shape_features(rows$residuals[some, , drop = FALSE]), rows$weights[some],
    evidence = 3, least_weight = max(30, 2 * ncol(rows$residuals)), most_leaves = 32L
  )
  if (leaf_count(tree) == 1L) return(list(tree = tree))
  control <- ppmm_control()
  maps <- lapply(rows_by_leaf(find_leaves(groups, tree, rows$codes), leaf_count(tree)), function(own) {
    own <- own[some_rows(length(own), 50000L)]
    points <- rows$residuals[own, , drop = FALSE]
    weights <- if (!is.null(rows$weights)) list(normalise_weights(rows$weights[own]))
    fit_maps(list(points), weights, plain_units(ncol(points)), control, particle_count(control, length(own)))
  })
  list(tree = tree, maps = unname(maps))
}

plain_units <- function(cols) list(centre = double(cols), scale = rep(1, cols))

run_shapes <- function(shapes, leaves, points, outwards, jacobian = FALSE) {
  if (is.null(shapes$maps)) return(list(points = points, log_jacobian = 0))
  by_leaf(points, leaves, length(shapes$maps), function(x, leaf) {
    moved <- carry(x, shapes$maps[[leaf]], plain_units(ncol(x)), inverse = !outwards, jacobian = jacobian)
    list(points = moved[[1L]], log_jacobian = if (!jacobian) 0 else if (outwards) moved[[2L]] else -moved[[2L]])
  })
}

# With this many rows a group's own quantiles are within a tenth of its spread, and it has little to borrow.
large_group <- 200

# Large levels are set apart, those that differ most first. The small levels of a label stay together, since to sort
# them by their means would undo their shrinkage.
grow_strata <- function(groups, rows) {
  some <- some_rows(nrow(rows$codes), 20000L)
  codes <- rows$codes[some, , drop = FALSE]
  least <- large_group * max(length(some) / nrow(rows$codes), 0.25)
  merged <- lapply(seq_len(ncol(codes)), function(i) {
    small <- !is_category(groups)[i] | tabulate(codes[, i], groups$levels[i]) < least
    replace(seq_along(small), small, which(small)[1L])
  })
  for (i in seq_along(merged)) codes[, i] <- merged[[i]][codes[, i]]
  tree <- grow_tree(groups, codes, rows$scores[some, , drop = FALSE], rows$weights[some], -1e3, least, 16L)
  starts <- cumsum(c(0L, groups$levels[tree$columns]))[seq_along(tree$columns)]
  tree$routes <- tree$routes[unlist(Map(`+`, starts, merged[tree$columns]))]
  tree
}

# What the shapes and effects give for the rows `own`, column by column. Each particle is a row's effects with a
# residual from an even sequence, which is wide and weighted so as to reach far into the tails.
model_particles <- function(rows, own, margins, count) {
  own <- own[order(rows$shape[own], rows$location[own, 1L], method = "radix")]
  own <- own[systematic_sample(rows$weights[own] %||% rep(1, length(own)), count)]
  normals <- clamp(stats::qnorm(golden_sequence(count), sd = 1.5), c(-5.5, 5.5))
  scores <- matrix(normals, count, ncol(rows$scores))
  residuals <- by_leaf(scores, rows$shape[own], length(margins), function(x, leaf) {
    list(points = from_scores(x, margins[[leaf]]), log_jacobian = 0)
  })$points
  list(
    points = rows$location[own, , drop = FALSE] + rows$scale[own, , drop = FALSE] * residuals,
    weights = normalise_weights(stats::dnorm(normals) / stats::dnorm(normals, sd = 1.5))
  )
}

fit_calibration <- function(groups, rows) {
  margins_of <- function(own, points) fit_margins(points[own, , drop = FALSE], rows$weights[own])
  residual_margins <- lapply(rows_by_leaf(rows$shape, max(rows$shape)), margins_of, rows$residuals)
  tree <- grow_strata(groups, rows)
  members <- unname(rows_by_leaf(find_leaves(groups, tree, rows$codes), leaf_count(tree)))
  count <- max(8000L %/% length(members), 2000L)
  particles <- lapply(members, function(own) model_particles(rows, own, residual_margins, count))
  model <- lapply(particles, function(drawn) fit_margins(drawn$points, drawn$weights))
  if (length(members) == 1L) return(list(overall = model[[1L]]))
  own <- lapply(members, margins_of, rows$scores)
  # Each stratum now follows its own margins, and the whole is their mixture.
  grid <- seq(-5.5, 5.5, length.out = 400L)
  shares <- vapply(members, function(chosen) sum(rows$weights[chosen] %||% length(chosen)), 1)
  mixture <- do.call(rbind, lapply(own, from_scores, scores = matrix(grid, length(grid), ncol(rows$scores))))
  overall <- fit_margins(mixture, normalise_weights(as.vector(outer(stats::dnorm(grid), shares))))
  list(strata = list(tree = tree, model = model, own = own), overall = overall)
}

# Takes `points` along each of the `curves` in turn, to scores and back by turns.
run_curves <- function(points, curves, to_scores, jacobian) {
  log_jacobian <- 0
  for (margins in curves) {
    run <- run_margins(points, margins, to_scores, jacobian)
    points <- run$points
    if (jacobian) log_jacobian <- log_jacobian + if (to_scores) -run$log_slopes else run$log_slopes
    to_scores <- !to_scores
  }
  list(points = points, log_jacobian = log_jacobian)
}

run_calibration <- function(sample, groups, codes, points, outwards, jacobian) {
  strata <- sample$strata
  if (is.null(strata)) return(run_curves(points, list(sample$overall), outwards, jacobian))
  by_leaf(points, find_leaves(groups, strata$tree, codes), leaf_count(strata$tree), function(x, leaf) {
    curves <- list(strata$model[[leaf]], strata$own[[leaf]], sample$overall)
    run_curves(x, if (outwards) curves else rev(curves), outwards, jacobian)
  })
}

# From scores to residuals: list(points, log_jacobian), the second only if asked for.
remove_effects <- function(stage, groups, scores, labels, snapshot, jacobian = FALSE) {
  sample <- stage$samples[[snapshot]]
  codes <- label_codes(groups, labels)
  calibrated <- run_calibration(sample, groups, codes, scores, FALSE, jacobian)
  effects <- predict_effects(stage$effects, groups, labels, snapshot)
  residuals <- (calibrated$points - effects$location) / effects$scale
  shaped <- run_shapes(sample$shapes, find_leaves(groups, sample$shapes$tree, codes), residuals, FALSE, jacobian)
  log_jacobian <- if (jacobian) calibrated$log_jacobian - rowSums(log(effects$scale)) + shaped$log_jacobian
  list(points = shaped$points, log_jacobian = log_jacobian)
}

# From residuals to scores.
restore_effects <- function(stage, groups, residuals, labels, snapshot) {
  sample <- stage$samples[[snapshot]]
  codes <- label_codes(groups, labels)
  shaped <- run_shapes(sample$shapes, find_leaves(groups, sample$shapes$tree, codes), residuals, TRUE)$points
  effects <- predict_effects(stage$effects, groups, labels, snapshot)
  run_calibration(sample, groups, codes, effects$location + effects$scale * shaped, TRUE, FALSE)$points
}
