column_at <- function(fit, time, column = 1) simulate(fit, 2e4, times = time)[[2 + column]]

test_that("waves are left alone, and sparse times are pooled", {
  expect_identical(time_pools(1:20, rep(30L, 20)), 1:20)
  expect_identical(time_pools(1:3, c(50L, 1L, 50L)), 1:3)
  starts <- time_pools(sort(rexp(1000)), rep(1L, 1000))
  expect_gte(min(diff(c(starts, 1001))), 30)
})

test_that("the width of a pool does not inflate the spread", {
  set.seed(1)
  time <- runif(3000, 0, 10)
  fit <- dppmm(cbind(5 * time + rnorm(3000), exp(time + rnorm(3000, 0, 0.2)), round(3 * time + rnorm(3000), 1)), time)
  expect_equal(mean(column_at(fit, 4.2)), 21, tolerance = 0.01)
  expect_equal(sd(column_at(fit, 4.2)), 1, tolerance = 0.15)
  expect_equal(sd(log(column_at(fit, fit$times[4], 2))), 0.2, tolerance = 0.15)
  expect_equal(sd(column_at(fit, 4.2, 3)), 1, tolerance = 0.15)
  expect_no_error(simulate(fit, 1, times = range(time)))
  expect_error(simulate(fit, 1, times = 10.5), class = "mongeflow_error_time")
})

test_that("there are as many pools as a quick trend needs", {
  set.seed(2)
  time <- runif(6000, 0, 60)
  fit <- dppmm(sin(time) + rnorm(6000, 0, 0.3), time)
  times <- seq(5, 55, 5)
  expect_lt(max(abs(vapply(times, function(at) mean(column_at(fit, at)), 1) - sin(times))), 0.2)
  expect_lt(length(dppmm(rnorm(6000), time)$times), 15)
})

test_that("a path can be picked up at any time", {
  set.seed(3)
  snapshots <- lapply(c(0, 1, 3, 4), function(time) time^2 / 4 + (1 + time) * cbind(rexp(400), rnorm(400)))
  fit <- dppmm(snapshots, c(0, 1, 3, 4))
  for (spline in c("capped", "linear")) {
    times <- c(0.3, 1, 1.9, 3.8, 4)
    paths <- predict(fit, snapshots[[1]][1:40, ], times = times, spline = spline)
    seen <- paths[paths$.time == times[1 + paths$.id %% 4], ]
    seen <- seen[order(seen$.id), ]
    again <- predict(fit, seen[3:4], from = seen$.time, times = times, spline = spline)
    expect_lt(quantile(abs(as.matrix(again[3:4] - paths[3:4])), 0.9), 1e-5)
  }
  expect_error(predict(fit, snapshots[[1]], from = 1:2), "one a row", class = "mongeflow_error_time")
})
