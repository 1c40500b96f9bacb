# Smoothing of the snapshots' centres and spreads over time.

# Kalman's filter for each column as a random walk, with steps of variance `step`, seen through `noise`.
filter_walk <- function(values, noise, step) {
  level <- values
  variance <- noise
  deviance <- 0
  for (k in seq_len(nrow(values))[-1L]) {
    ahead <- variance[k - 1L, ] + step
    innovation <- values[k, ] - level[k - 1L, ]
    total <- ahead + noise[k, ]
    deviance <- deviance + log(total) + innovation^2 / total
    level[k, ] <- values[k, ] - innovation * (noise[k, ] / total)
    variance[k, ] <- ahead * (noise[k, ] / total)
  }
  list(level = level, variance = variance, deviance = deviance)
}

# Smooths each column over the snapshots, with the likeliest step: fully where it changes by no more than its sampling
# variance `noise`, and hardly at all where it changes by much more.
smooth_walk <- function(values, noise) {
  noise <- array(pmax(noise, 1e-150), dim(values))
  largest <- colMeans(diff(values)^2)
  shares <- c(0, 4^(-7:0))
  deviances <- vapply(shares, function(share) filter_walk(values, noise, share * largest)$deviance, largest)
  step <- largest * shares[max.col(-matrix(deviances, ncol(values)), "first")]
  filtered <- filter_walk(values, noise, step)
  level <- filtered$level
  for (k in rev(seq_len(nrow(values) - 1L))) {
    gain <- filtered$variance[k, ] / (filtered$variance[k, ] + step)
    level[k, ] <- level[k, ] + gain * (level[k + 1L, ] - level[k, ])
  }
  level
}

# The sampling variances are those of a normal sample's moments.
smooth_location <- function(centre, spread, sizes) {
  half <- pmax(sizes - 1, 1) / 2
  spread <- exp(smooth_walk(log(spread) - (digamma(half) - log(half)) / 2, trigamma(half) / 4))
  list(centre = smooth_walk(centre, spread^2 / sizes), spread = spread)
}
