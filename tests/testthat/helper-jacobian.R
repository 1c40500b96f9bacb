# A map's log Jacobian at each row of `x`, by central differences.
differenced_log_jacobian <- function(map, x) {
  slopes <- lapply(seq_len(ncol(x)), function(j) {
    step <- 1e-6 * (col(x) == j)
    (predict(map, x + step) - predict(map, x - step)) / 2e-6
  })
  vapply(seq_len(nrow(x)), function(i) log(det(sapply(slopes, function(slope) slope[i, ]))), 1)
}
