# Couplings bend along the axes, and among many columns gradient descent rarely turns them towards an oblique direction
# in which the data cluster. So the default looks for such directions first, and rotates each onto an axis.

most_axis_rows <- 6000L
most_axis_rounds <- 4L

# The columns of `x` that are longer than `least`, scaled to length 1.
unit_columns <- function(x, least = 0) {
  lengths <- sqrt(colSums(x^2))
  (x / by_column(lengths, x))[, lengths > least, drop = FALSE]
}

# The rotation in the plane of the unit vector `direction` and axis `axis` that takes that axis to it.
plane_rotation <- function(direction, axis) {
  unit <- as.double(seq_along(direction) == axis)
  if (direction[axis] < 0) direction <- -direction
  diag(length(unit)) - tcrossprod(unit + direction) / (1 + direction[axis]) + 2 * tcrossprod(direction, unit)
}

pursued_directions <- function(z) {
  unit_columns(initial_directions(list(list(points = z)), 4L) %||% matrix(0, ncol(z), 0L))
}

# Of the columns of `candidates(z)`, the least normal in any sample `z`. -> list(direction, evidence)
least_normal_direction <- function(samples, candidates) {
  found <- lapply(samples, function(z) {
    directions <- candidates(z)
    evidence <- if (ncol(directions) > 0L) departure_from_normal(z %*% directions)
    list(direction = drop(directions[, which.max(evidence)]), evidence = max(evidence, 0))
  })
  found[[which.max(vapply(found, `[[`, 1, "evidence"))]]
}

# A direction that is clearly not normal, or NULL. A search needs rows to spare, and among normal columns it reaches
# about the root of their number. The `principal` directions were not chosen for their shape, so they need far less.
find_shaped_direction <- function(samples, principal) {
  cols <- nrow(principal)
  along <- least_normal_direction(samples, function(z) principal)
  samples <- Filter(function(z) nrow(z) >= 30L * cols, samples)
  found <- if (length(samples) > 0L) least_normal_direction(samples, pursued_directions)
  if (!is.null(found) && found$evidence > max(along$evidence, 3) + sqrt(cols)) return(found)
  if (along$evidence > 5) along
}

# Whatever ties many columns together, such as groups or a skewed factor, lies along their leading principal axes.
# Whitening by a symmetric root leaves those axes where they were.
principal_directions <- function(roots, sizes) {
  pooled <- Reduce(`+`, Map(function(root, size) size * crossprod(root), roots, sizes))
  eigen(pooled, symmetric = TRUE)$vectors[, seq_len(min(ncol(pooled), 8L)), drop = FALSE]
}

# An orthogonal matrix whose columns are the new axes of the whitened `samples`. The data's own axes come first: those
# that are nearly as far from normal as the direction found are left as they are.
learn_axes <- function(samples, principal) {
  axes <- diag(nrow(principal))
  samples <- lapply(samples, utils::head, most_axis_rows)
  open <- seq_len(ncol(axes))
  for (round in seq_len(most_axis_rounds)) {
    if (length(open) < 2L) break
    rest <- lapply(samples, `%*%`, axes[, open])
    found <- find_shaped_direction(rest, unit_columns(crossprod(axes[, open], principal), least = 0.5))
    if (is.null(found)) break
    settled <- which(do.call(pmax, lapply(rest, departure_from_normal)) > found$evidence - 3)
    if (length(settled) == 0L) {
      settled <- which.max(abs(found$direction))
      axes[, open] <- axes[, open] %*% plane_rotation(found$direction, settled)
    }
    open <- open[-settled]
  }
  axes
}
