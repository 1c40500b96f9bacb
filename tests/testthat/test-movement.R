test_that("speeds and drivers are those of the exact map between normal laws", {
  set.seed(1)
  x <- lapply(1:3, function(k) normal_sample(3000, 2))
  x[[2]][, 1] <- x[[2]][, 1] + 3
  x[[3]] <- cbind(x[[3]][, 1] + 4, 3 * x[[3]][, 2])
  fit <- dppmm(lapply(x, cbind, 7), as.Date("2020-01-01") + c(0, 2, 12), scale = "none", keep_data = FALSE)
  speed <- transport_speed(fit)
  expect_equal(speed$speed, c(3 / 2, sqrt(5) / 10), tolerance = 0.05)
  expect_true(all(speed$noise < 0.25 * speed$speed))
  drivers <- transport_drivers(fit)
  expect_identical(drivers$variable, c("V1", "V2", "V2", "V1"))
  expect_equal(drivers$share, c(1, 0, 0.8, 0.2), tolerance = 0.05)
  expect_lt(max(abs(c(drivers$shift, drivers$movement) - c(3, 0, 0, 1, 3, 0, 2, 1))), 0.15)
  expect_output(print(speed), "per day")
  expect_tidy_plot(speed)
  expect_tidy_plot(drivers)
})

test_that("an unchanging population moves about as fast as the noise", {
  set.seed(1)
  speed <- transport_speed(dppmm(normal_sample(1200, 4), rep(1:8, each = 150)))
  expect_lt(abs(log(mean(speed$speed) / mean(speed$noise))), log(1.7))
})

test_that("a population that moves three times as fast has three times the speed, in a named unit", {
  set.seed(1)
  speed <- function(rate, ...) {
    day <- rep(0:2, each = 1000)
    transport_speed(dppmm(cbind(age = rnorm(3000, rate * day), income = 1e4 * rnorm(3000)), day), ...)
  }
  expect_equal(c(speed(2)$speed, speed(6)$speed), c(2, 2, 6, 6), tolerance = 0.1)
  expect_output(print(speed(2)), "standard deviations")
  expect_equal(speed(6, scale = c(income = 1e4, age = 3))$speed, c(2, 2), tolerance = 0.1)
  expect_error(speed(1, scale = c(1, 0)), "`scale`", class = "mongeflow_error_argument")
})

test_that("principal components keep their sizes, named or not", {
  set.seed(1)
  day <- rep(0:1, each = 500)
  x <- sweep(normal_sample(1000, 30), 2, 27 / 1:30, "*") + outer(day, replace(double(30), c(1, 27), c(19, 0.7)))
  for (scores in list(x, prcomp(x)$x)) {
    drivers <- transport_drivers(dppmm(scores, day))
    expect_match(drivers$variable[1], "^(V|PC)1$")
    expect_gt(drivers$share[1], 0.85)
  }
  expect_tidy_plot(drivers)
  unnamed <- list(names = paste0("V", 1:30), named = FALSE)
  expect_true(looks_like_components(list(prcomp(x)$x[, 1:3]), unnamed))
  expect_false(looks_like_components(list(x[, 1:3]), unnamed))
  expect_false(looks_like_components(list(x[, c(1, sample(2:30))]), unnamed))
})
