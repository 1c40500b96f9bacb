# The whiten stage, by the same Gaussian fits and maps that open a pursuit (src/cloud/gaussian.h).
# An affine map is list(matrix, offset, inverse, log_jacobian), and sends the row x to x %*% matrix + offset.

sample_moments <- function(points, weights = NULL) {
  shares <- if (is.null(weights)) rep(1 / nrow(points), nrow(points)) else weights / sum(weights)
  mean <- drop(shares %*% points)
  covariance <- crossprod((points - by_column(mean, points)) * sqrt(shares)) / max(1 - sum(shares^2), 0.5)
  list(mean = mean, covariance = covariance, size = 1 / sum(shares^2))
}

standard_moments <- function(cols) list(mean = double(cols), covariance = diag(cols), size = Inf)

affine_map <- function(matrix, offset) {
  log_jacobian <- c(determinant(matrix)$modulus)
  list(matrix = matrix, offset = offset, inverse = solve(matrix, tol = 0), log_jacobian = log_jacobian)
}

# The map of least movement between two Gaussian fits, less the changes of correlation that look like noise. To
# standard_moments() it whitens, turning the columns as little as it can.
gaussian_map <- function(from, to) do.call(affine_map, .Call(C_gaussian_map, from, to))

check_affine <- function(map, cols) {
  square <- function(x) identical(dim(x), c(cols, cols)) && is_finite_numbers(x, cols^2)
  sound <- is.list(map) && square(map$matrix) && square(map$inverse) && is_finite_numbers(map$offset, cols)
  if (!sound) stop_damaged("whitening")
  map
}

whiten <- function(points, map) points %*% check_affine(map, ncol(points))$matrix + by_column(map$offset, points)

colour <- function(points, map) (points - by_column(check_affine(map, ncol(points))$offset, points)) %*% map$inverse
