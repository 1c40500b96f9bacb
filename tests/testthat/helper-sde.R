# Independent, exact samples of dX = -rate (X - centre) dt + noise dW in each column, from N(start, 0.5^2) at time 0.
ou_snapshots <- function(n = 300, times = 0:5, rate = c(a = 0.5, b = 0.2), start = c(5, -3), centre = 0, noise = 0.4) {
  do.call(rbind, lapply(times, function(time) {
    decay <- exp(-rate * time)
    spread <- sqrt(0.25 * decay^2 + noise^2 * (1 - decay^2) / (2 * rate))
    values <- matrix(rnorm(n * length(rate), centre + (start - centre) * decay, spread), n, byrow = TRUE)
    data.frame(time = time, stats::setNames(as.data.frame(values), names(rate)))
  }))
}

# A small cloud that goes round the origin once in six units of time.
circling_snapshots <- function(n = 200, times = 0:7) {
  do.call(rbind, lapply(times, function(time) {
    spread <- sqrt(0.01 + 0.0025 * time)
    data.frame(time = time, a = rnorm(n, 2 * cospi(time / 3), spread), b = rnorm(n, 2 * sinpi(time / 3), spread))
  }))
}

# Two clusters that stay where they are, of which the one at 3 grows at rate 0.4.
dividing_snapshots <- function(n = 300, times = 0:4) {
  do.call(rbind, lapply(times, function(time) {
    centres <- rep(c(0, 3), round(n / 2 * c(1, exp(0.4 * time))))
    data.frame(time = time, a = rnorm(length(centres), centres, 0.3))
  }))
}

means_at <- function(fit, time, columns = c("a", "b"), ...) {
  unname(colMeans(simulate(fit, 2000, times = time, extrapolate = TRUE, ...)[columns]))
}
