at_time <- function(data, time) as.matrix(data[data$time == time, setdiff(names(data), c(".id", "time")), drop = FALSE])

test_that("Ornstein-Uhlenbeck snapshots have the closed-form means and variances", {
  n <- 5000
  data <- simulate_sde("ornstein_uhlenbeck", n, steps = 30, seed = 1)
  expect_named(data, c("time", "x1", "x2", "x3"))
  expect_equal(unique(data$time), seq(0, 15, 1.5))
  for (time in c(0, 3, 15)) {
    x <- at_time(data, time)
    expect_lt(abs(mean(x[, 1] > 0) - 0.5), 2 / sqrt(n))
    variance <- 0.05^2 * exp(-0.2 * time) + 0.5 * (1 - exp(-0.2 * time))
    expect_lt(max(abs(colMeans(x[, -1]) - 10 * exp(-0.1 * time))), 4 * sqrt(variance / n))
    expect_lt(max(abs(cov(x[, -1]) / variance - diag(2))), 4 * sqrt(2 / n))
  }
})

test_that("true paths have the closed-form correlation over time, and shuffled ones have none", {
  draw <- function(paired) {
    simulate_sde("ornstein", 4000, c(5, 6), rate = 1, start = 0, diffusion = 1, steps = 60, paired = paired, seed = 1)
  }
  paths <- draw(TRUE)
  snapshots <- draw(FALSE)
  expect_identical(paths$.id, rep(1:4000, 2))
  expect_lt(abs(cor(at_time(paths, 5), at_time(paths, 6)) - exp(-1)), 0.06)
  expect_lt(abs(cor(at_time(snapshots, 5), at_time(snapshots, 6))), 0.06)
  expect_identical(sort(snapshots$x1), sort(paths$x1))
})

test_that("without noise the systems follow their known solutions, at each method's order", {
  error <- function(...) {
    circle <- simulate_sde("van_der_pol", 1, c(0, 2), damping = 0, start = c(0, 1), diffusion = 0, ...)
    sqrt(sum((at_time(circle, 2) - c(sin(2), cos(2)))^2))
  }
  expect_equal(error(steps = 100) / error(steps = 200), 4, tolerance = 0.05)
  expect_equal(error(steps = 100, method = "euler") / error(steps = 200, method = "euler"), 2, tolerance = 0.05)
  velocity <- function(system, start) {
    moved <- simulate_sde(system, 1, 0:1, start = start, diffusion = 0, steps = 1, method = "euler")
    as.vector(at_time(moved, 1)) - start
  }
  expect_equal(velocity("van_der_pol", c(2, 3)), c(3, -11))
  expect_equal(velocity("lorenz_96", 1:5), c(-9, -2, 5, 7, -11))
  expect_equal(dim(simulate_sde("lorenz_96", 3, dimension = 30)), c(33, 31))
})

test_that("a drift function gets the time, its own arguments and the names of `start`", {
  drift <- function(x, time, gain) cbind(gain * time + 0 * x[, "a"], 0)
  start <- data.frame(a = rep(1, 2000), `b c` = 0, check.names = FALSE)
  data <- simulate_sde(drift, times = c(0.3, 2), gain = 3, start = start, diffusion = c(0, 2), steps = 5, seed = 1)
  expect_named(data, c("time", "a", "b c"))
  expect_equal(data$a, 1 + 1.5 * data$time^2)
  expect_equal(var(at_time(data, 2)[, 2]), 8, tolerance = 0.1)
  expect_named(simulate_sde(sin, 5, start = function(n) runif(n)), c("time", "x1"))
})

test_that("Euler's steps are those of a loop over rnorm(), even if the drift draws numbers or keeps its points", {
  seen <- list()
  drift <- function(x) {
    seen[[length(seen) + 1]] <<- x
    runif(length(x)) - x
  }
  start <- cbind(a = 1:5, b = 0)
  data <- simulate_sde(drift, times = 0:1, start = start, paired = TRUE, steps = 4, method = "euler", seed = 1)
  withr::local_seed(1)
  x <- start
  for (step in 1:4) {
    expect_equal(seen[[step]], x)
    x <- x + (runif(10) - x) / 4 + rnorm(10, sd = 0.5)
  }
  expect_equal(at_time(data, 1), x, ignore_attr = TRUE)
})

test_that("a seed fixes the result and leaves the caller's stream alone", {
  withr::local_seed(1)
  before <- .Random.seed
  expect_identical(simulate_sde(n = 5, seed = 2), simulate_sde(n = 5, seed = 2))
  expect_identical(.Random.seed, before)
})

test_that("bad arguments and exploding paths are errors that say what is wrong", {
  refused <- function(call, message) expect_error(call, message, class = "mongeflow_error")
  refused(simulate_sde("lorenz_96", dimension = 3), "`dimension`")
  refused(simulate_sde("van_der_pol", rate = 1), "`rate`")
  refused(simulate_sde("van_der_pol", damping = "high"), "`damping`")
  refused(simulate_sde("van_der_pol", 5, 0:1, 3), "unnamed")
  refused(simulate_sde(times = c(2, 1)), "`times`")
  refused(simulate_sde(diffusion = -1), "`diffusion`")
  refused(simulate_sde(n = 3, start = diag(2)), "2 rows")
  refused(simulate_sde(n = 1e9), "limit")
  refused(simulate_sde(sin), "`start` or `dimension`")
  refused(simulate_sde(t, 3, dimension = 2), "3 x 2 matrix")
  refused(simulate_sde(function(x) x^3, 3, start = 10), "`steps`")
})

test_that("a fast system takes the steps that it needs, or is an error", {
  variance <- function(data) var(data$x1[data$time == max(data$time)])
  for (rate in c(10, 26, 30, 200)) {
    data <- simulate_sde("ornstein_uhlenbeck", 1000, c(0, 15), rate = rate, dimension = 1, seed = 1, method = "heun")
    expect_equal(variance(data) * rate / 0.05, 1, tolerance = 0.2)
  }
  expect_lt(variance(simulate_sde("ornstein_uhlenbeck", 50, rate = 30, method = "euler", steps = 200, seed = 1)), 0.01)
  # The fast column is far the smaller.
  mixed <- simulate_sde(function(x) x * rep(c(-300, -1), each = nrow(x)), 500, start = c(0, 1e6), seed = 1)
  expect_equal(variance(mixed) * 300 / 0.5, 1, tolerance = 0.25)
  expect_error(simulate_sde("ornstein_uhlenbeck", 5, rate = 1e5), "Raise `steps`", class = "mongeflow_error_diverged")
  expect_lt(abs(simulate_sde(function(x) -sign(x), 1, c(0, 2), start = 0.333, diffusion = 0)$x1[2]), 0.02)
})
