test_that("speeds and drivers are those of the exact map between normal laws", {
  set.seed(1)
  x <- lapply(1:3, function(k) normal_sample(3000, 2))
  x[[2]][, 1] <- x[[2]][, 1] + 3
  x[[3]] <- cbind(x[[3]][, 1] + 4, 3 * x[[3]][, 2])
  fit <- dppmm(lapply(x, cbind, 7), as.Date("2020-01-01") + c(0, 2, 12), scale = "none", keep_data = FALSE)
  speed <- transport_speed(fit)
  expect_equal(speed$speed, c(3 / 2, sqrt(5) / 10), tolerance = 0.05)
  expect_true(all(speed$noise < 0.1 * speed$speed))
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
