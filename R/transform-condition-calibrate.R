# Calibration makes margins and means right, in large groups and overall, whatever the shapes and effects miss. Each
# column is taken to normal scores by the margin that the model gives it, and back by the margin of the data.

# With this many rows a group's own quantiles are within a tenth of its spread, and it has little to borrow.
large_group <- 200

# Large levels are set apart: given ones always, since they are there to be compared, and others where they differ by
# about two standard errors. The small levels of a label stay together, since to sort them by their means would undo
# their shrinkage.
grow_strata <- function(groups, rows) {
  some <- some_rows(nrow(rows$codes), 20000L)
  codes <- rows$codes[some, , drop = FALSE]
  least <- large_group * max(length(some) / nrow(rows$codes), 0.25)
  merged <- lapply(seq_len(ncol(codes)), function(i) {
    small <- !categorical_labels(groups)[i] | tabulate(codes[, i], groups$levels[i]) < least
    replace(seq_along(small), small, which(small)[1L])
  })
  for (i in seq_along(merged)) codes[, i] <- merged[[i]][codes[, i]]
  scores <- rows$scores[some, , drop = FALSE]
  evidence <- ifelse(groups$given, -1e3, 1)
  tree <- grow_tree(groups, codes, cbind(scores, abs(scores)), rows$weights[some], evidence, least, 16L)
  starts <- cumsum(c(0L, groups$levels[tree$columns]))[seq_along(tree$columns)]
  tree$routes <- tree$routes[unlist(Map(`+`, starts, merged[tree$columns]))]
  tree
}

# What the shapes and effects give for the rows `own`, column by column. Each particle is a row's effects with a
# residual from an even sequence, which is wide and weighted so as to reach far into the tails.
model_particles <- function(rows, own, margins, count) {
  own <- own[order(rows$shape[own], rows$location[own, 1L], method = "radix")]
  own <- own[systematic_sample(rows$weights[own] %||% rep(1, length(own)), count)]
  normals <- clamp(stats::qnorm(golden_sequence(count), sd = 1.5), c(-far_score, far_score))
  scores <- matrix(normals, count, ncol(rows$scores))
  residuals <- by_leaf(scores, rows$shape[own], length(margins), function(x, leaf) {
    list(points = from_scores(x, margins[[leaf]]), log_jacobian = 0)
  })$points
  list(
    points = rows$location[own, , drop = FALSE] + rows$scale[own, , drop = FALSE] * residuals,
    weights = normalise_weights(stats::dnorm(normals) / stats::dnorm(normals, sd = 1.5))
  )
}

# The columns that the labels all but decide among the rows `own`. Calibration errs by about a hundredth of a column's
# whole spread, which would there be much of the spread within a group, and would push rows across gaps.
is_decided <- function(rows, own) {
  own <- own[some_rows(length(own), 5000L)]
  spread <- function(x) colMeans((x - by_column(colMeans(x), x))^2)
  spread(rows$scores[own, , drop = FALSE] - rows$location[own, , drop = FALSE]) <
    0.1 * spread(rows$scores[own, , drop = FALSE])
}

# `margins` are the sample's, and `inner` lead to the scale of its effects. -> list(strata, overall, margins)
fit_calibration <- function(groups, rows, margins, inner) {
  margins_of <- function(own, points) fit_margins(points[own, , drop = FALSE], rows$weights[own])
  without <- function(curves, columns) replace(curves, columns, list(normal_margin()))
  residual_margins <- lapply(rows_by_leaf(rows$shape, max(rows$shape)), margins_of, rows$residuals)
  tree <- grow_strata(groups, rows)
  members <- unname(rows_by_leaf(find_leaves(groups, tree, rows$codes), leaf_count(tree)))
  count <- max(8000L %/% length(members), 2000L)
  particles <- lapply(members, function(own) model_particles(rows, own, residual_margins, count))
  model <- lapply(particles, function(drawn) fit_margins(drawn$points, drawn$weights))
  decided <- is_decided(rows, seq_len(nrow(rows$scores)))
  margins[decided] <- inner[decided]
  if (length(members) == 1L) return(list(overall = without(model[[1L]], decided), margins = margins))
  idle <- lapply(members, function(own) decided & is_decided(rows, own))
  own <- lapply(members, margins_of, rows$even_scores) # unlike leaning ones, smooth at the borders of ties
  # Each stratum now follows its own margins, and the whole is their mixture.
  grid <- seq(-far_score, far_score, length.out = 400L)
  shares <- vapply(members, function(chosen) sum(rows$weights[chosen] %||% length(chosen)), 1)
  mixture <- do.call(rbind, lapply(own, from_scores, scores = matrix(grid, length(grid), ncol(rows$scores))))
  overall <- fit_margins(mixture, normalise_weights(as.vector(outer(stats::dnorm(grid), shares))))
  strata <- list(tree = tree, model = Map(without, model, idle), own = Map(without, own, idle))
  list(strata = strata, overall = without(overall, decided), margins = margins)
}

# Takes `points` along each of the `curves` in turn, to scores and back by turns.
run_curves <- function(points, curves, jacobian) {
  to_scores <- TRUE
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
  strata <- sample[["strata"]]
  run <- function(x, leaf) {
    curves <- c(strata$model[leaf], strata$own[leaf], list(sample$overall, sample$margins))
    run_curves(x, if (outwards) curves else rev(curves), jacobian)
  }
  if (is.null(strata)) return(run(points, 1L))
  by_leaf(points, find_leaves(groups, strata$tree, codes), leaf_count(strata$tree), run)
}
