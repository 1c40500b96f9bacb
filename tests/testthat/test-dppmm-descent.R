changing_groups <- function() {
  day <- rep(0:2, each = 500)
  g <- rep(c("a", "b", "a", "b", "a", "b", "c"), c(100, 400, 250, 250, 300, 100, 100))
  data.frame(day, g, x = rnorm(1500, day + 10 * (g == "a")), z = rnorm(1500, day))
}

test_that("the population follows each time's shares, while every line keeps its group", {
  withr::local_seed(1)
  drawn <- simulate(dppmm(x ~ day | g, changing_groups()), 2000, times = c(0, 0.5, 1, 2))
  expect_equal(as.vector(table(drawn$.time)), rep(2000, 4))
  expect_lt(max(abs(tapply(drawn$g == "a", drawn$.time, mean) - c(0.2, 0.35, 0.5, 0.6))), 0.01)
  expect_true(all(tapply(drawn$g, drawn$.id, function(g) all(g == g[1]))))
  expect_identical(drawn$.id > 2000, drawn$g == "c")
  expect_lt(mean(duplicated(drawn$x)), 0.01)
})

test_that("a profile may be chosen in whole or in part", {
  withr::local_seed(1)
  fit <- dppmm(x ~ day | g + z, changing_groups())
  whole <- simulate(fit, 1000, times = 1, given = data.frame(g = c("a", "b"), z = 1))
  expect_identical(whole$g, rep(c("a", "b"), 500))
  expect_lt(max(abs(tapply(whole$x, whole$g, mean) - c(11, 1))), 0.4)
  part <- simulate(fit, 2000, times = 0:1, given = data.frame(g = "b"))
  expect_true(all(part$g == "b"))
  expect_lt(max(abs(tapply(part$z, part$.time, mean) - 0:1)), 0.3)
  expect_equal(nrow(simulate(fit, 0)), 0)
})

test_that("known growth is not mistaken for movement", {
  withr::local_seed(1)
  sizes <- c(300, 300, 300, 600, 300, 1200)
  data <- data.frame(day = rep(rep(0:2, each = 2), sizes), kind = rep(rep(c("still", "dividing"), 3), sizes))
  data$x <- rnorm(nrow(data), 10 * (data$kind == "dividing"))
  data$rate <- log(2) * (data$kind == "dividing")
  for (formula in list(x ~ day, cbind(x, kind) ~ day)) {
    fit <- dppmm(formula, data, growth = ~rate)
    expect_lt(mean(predict(fit, data[1:300, ], times = 2)$x > 5), 0.03)
    drawn <- simulate(fit, 2000)
    expect_lt(max(abs(tapply(drawn$x > 5, drawn$.time, mean) - c(1 / 2, 2 / 3, 4 / 5))), 0.04)
    last <- drawn[drawn$.time == 2, ]
    expect_gt(mean((drawn$x[last$.id] > 5) == (last$x > 5)), 0.97)
  }
})

test_that("fitted() carries each row of the data to the next snapshot", {
  withr::local_seed(1)
  data <- data.frame(day = sample(0:2, 900, TRUE))
  data$x <- replace(rnorm(900, 5 * data$day), 1, NA)
  moved <- fitted(dppmm(x ~ day, data))
  expect_equal(moved$.time, replace(data$day + 1, data$day == 2 | is.na(data$x), NA))
  expect_lt(mean(abs(moved$x - data$x - 5), na.rm = TRUE), 0.3)
})
