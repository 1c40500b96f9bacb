rms <- function(x) sqrt(mean(x^2))

test_that("the ratio of two normals is recovered, in any units", {
  set.seed(1)
  draw <- function(n, mean, sd) cbind(a = 1e8 + 1e3 * rnorm(n, mean, sd), b = 1e-6 * rnorm(n))
  fit <- quick_ratio(draw(3000, 0.5, 0.6), draw(5000, 0, 1))
  x <- draw(1000, 0.5, 0.6)
  z <- (x[, "a"] - 1e8) / 1e3
  expect_lt(rms(predict(fit, x, "log_ratio") - dnorm(z, 0.5, 0.6, TRUE) + dnorm(z, log = TRUE)), 0.1)
  expect_equal(predict(fit, x), exp(predict(fit, x, "log_ratio")))
})

test_that("both losses find structure that no sum of one-column curves holds, and their gradients are right", {
  set.seed(2)
  turn <- cbind(c(1, 1), c(1, -1)) / sqrt(2)
  draw <- function(n) cbind(rnorm(n, sample(c(-1, 1), n, TRUE), 0.5), rnorm(n)) %*% turn
  x <- draw(300)
  u <- drop(x %*% turn[, 1])
  truth <- (dnorm(u, -1, 0.5) + dnorm(u, 1, 0.5)) / 2 / dnorm(u)
  control <- ratio_control(hidden = c(32, 32), batch_size = 128, max_updates = 500)
  for (loss in c("logistic", "lsdr")) {
    fit <- density_ratio(draw(4000), normal_sample(4000, 2), loss = loss, control = control)
    expect_gt(fit$updates, 0)
    expect_lt(rms(predict(fit, x) - truth), 0.25)
    at <- rbind(x[1:50, ], c(6, -5))
    for (type in c("ratio", "log_ratio")) {
      differences <- row_differences(function(x) predict(fit, x, type), at, 1e-3)
      expect_equal(unname(predict(fit, at, sub("ratio", "gradient", type))), differences, tolerance = 0.02)
    }
  }
})

test_that("the regression's sums agree with plain R on every vector path", {
  set.seed(11)
  x <- cbind(normal_sample(301, 2), rbinom(301, 1, 0.5))
  data <- list(points = x, weights = rnorm(301), offset = 0.3)
  terms <- regression_terms(x, which(upper.tri(diag(3)), arr.ind = TRUE))
  count <- length(terms$group)
  # Each term's column, by way of the fitted model that has that term alone.
  design <- sapply(seq_len(count), function(k) regression_values(list(new_regression(diag(count)[k, ], terms, 3)), x))
  fit <- list(chosen = sample(count, 9), coefficients = rnorm(9))
  others <- setdiff(seq_len(count), fit$chosen)
  design <- design[, c(fit$chosen, others)]
  logits <- drop(design[, 1:9] %*% fit$coefficients) + 0.3
  information <- crossprod(design * sqrt(abs(data$weights) * dlogis(logits)))
  for (path in vector_paths()) {
    sums <- with_vector_path(path, logistic_sums(fit, data, terms, others, count))
    expect_equal(sums$likelihood, sum(abs(data$weights) * plogis(sign(data$weights) * logits, log.p = TRUE)))
    expect_equal(sums$gradient, drop(crossprod(design, data$weights * plogis(-sign(data$weights) * logits))))
    expect_equal(sums$diagonal, diag(information))
    expect_equal(sums$information, information[, 1:9])
  }
})

test_that("a shared change of scale, and one correlation among many columns, need no network", {
  set.seed(12)
  fit <- density_ratio(0.85 * normal_sample(3000, 12), normal_sample(3000, 12))
  x <- 0.85 * normal_sample(1000, 12)
  expect_lt(rms(predict(fit, x, "log_ratio") - rowSums(dnorm(x, 0, 0.85, TRUE) - dnorm(x, log = TRUE))), 0.08)
  expect_equal(fit$history$updates, 0)

  draw <- function(n) normal_sample(n, 40) %*% replace(diag(40), cbind(1:2, 2), c(0.6, 0.8))
  fit <- density_ratio(draw(3000), normal_sample(3000, 40))
  x <- draw(1000)
  truth <- dnorm(x[, 2], 0.6 * x[, 1], 0.8, TRUE) - dnorm(x[, 2], log = TRUE)
  expect_lt(rms(predict(fit, x, "log_ratio") - truth), 0.15)
  expect_length(fit$networks, 0)
})

test_that("two samples of one law get nearly equal weights", {
  set.seed(3)
  fit <- quick_ratio(normal_sample(500, 30), normal_sample(500, 30))
  expect_lt(sd(importance_weights(fit)), 0.1)
  expect_gt(summary(fit)$overlap, 0.95)
})

test_that("weights balance the covariates, and the summary matches closed forms", {
  set.seed(4)
  draw <- function(n, shift, p) data.frame(x = rnorm(n, shift), flag = rbinom(n, 1, p), same = 2.1)
  numerator <- draw(4000, 0.7, 0.3)
  denominator <- draw(4000, 0, 0.3)
  fit <- quick_ratio(numerator, denominator[3:1])
  weights <- importance_weights(fit)
  expect_equal(mean(weights), 1)
  expect_equal(weighted.mean(denominator$x, weights), 0.7, tolerance = 0.1)
  report <- summary(fit)
  expect_equal(report$overlap, 2 * pnorm(-0.35), tolerance = 0.03)
  expect_equal(report$effective_size[["after"]], 4000 / exp(0.49), tolerance = 0.1)
  expect_equal(report$balance$weighted, unname(vapply(denominator, weighted.mean, 1, weights)))
  expect_equal(report$balance$before, c(-0.7, 0, NA), tolerance = 0.15)
  expect_output(print(report), "Effective sample size.*flag")
})

test_that("data with only 0/1 or constant columns give the ratio of their frequencies", {
  set.seed(13)
  fit <- density_ratio(cbind(rep(0:1, c(400, 1600)), 7), cbind(rep(0:1, 1000), 7))
  expect_equal(predict(fit, cbind(0:1, 7)), c(0.4, 1.6), tolerance = 0.02)
  expect_equal(importance_weights(density_ratio(matrix(1, 50, 3), matrix(1, 60, 3))), rep(1, 60))
})

test_that("row weights count, and a row of weight zero has no effect", {
  set.seed(5)
  x <- rnorm(4000)
  y <- rnorm(4000)
  fit <- quick_ratio(x, y, exp(0.5 * x), exp(-0.25 * y))
  expect_equal(diff(predict(fit, c(-1, 1), "log_ratio")), 1.5, tolerance = 0.1)
  expect_equal(weighted.mean(y, importance_weights(fit)), 0.5, tolerance = 0.2)

  padded <- withr::with_seed(1, quick_ratio(x[1:100], c(999, y[1:100]), weights_denominator = c(0, rep(1, 100))))
  plain <- withr::with_seed(1, quick_ratio(x[1:100], y[1:100]))
  expect_equal(importance_weights(padded), c(0, importance_weights(plain)) * 101 / 100)
  expect_equal(predict(padded), c(NA, predict(plain)))
})

test_that("poor overlap is reported, and the ratio stays finite and not negative", {
  set.seed(6)
  for (loss in c("logistic", "lsdr")) {
    for (shift in c(3, 100)) {
      y <- rnorm(500, shift)
      expect_warning(fit <- quick_ratio(rnorm(500), y, loss = loss), class = "mongeflow_warning_overlap")
      values <- c(predict(fit, c(-1e300, -10:10, 1e300)), importance_weights(fit))
      expect_true(all(is.finite(values) & values >= 0))
      expect_output(print(fit), "poor overlap")
    }
  }
})

test_that("outliers, heavy tails and collinear or wide data leave the bulk right", {
  set.seed(7)
  at <- seq(-1, 1, 0.25)
  expect_lt(rms(predict(quick_ratio(c(999, rnorm(1000, 0.5)), rnorm(1000)), at, "log_ratio") - 0.5 * at + 0.125), 0.15)
  fit <- quick_ratio(rcauchy(3000, 0.5), rcauchy(3000))
  expect_lt(rms(predict(fit, at, "log_ratio") - dcauchy(at, 0.5, log = TRUE) + dcauchy(at, log = TRUE)), 0.2)
  summed <- function(n, shift) cbind(normal_sample(n, 2) + shift) %*% cbind(diag(2), 1)
  x <- summed(200, 0.3)
  expect_lt(rms(predict(quick_ratio(summed(2000, 0.3), summed(2000, 0)), x, "log_ratio") - 0.3 * x[, 3] + 0.09), 0.15)
  expect_warning(fit <- quick_ratio(normal_sample(30, 40), normal_sample(200, 40)), class = "mongeflow_warning_wide")
  expect_lt(sd(importance_weights(fit)), 0.5)
})

test_that("a learning rate that diverges is an error that says so", {
  set.seed(8)
  control <- ratio_control(learning_rate = 1e3)
  ring <- sample_shape(1000, "ring")
  expect_error(density_ratio(ring, 2 * normal_sample(1000, 2), control = control), class = "mongeflow_error_diverged")
})

test_that("a seed fixes the fit on any number of threads", {
  control <- ratio_control(max_updates = 30)
  expect_same_on_threads(function() {
    density_ratio(sample_shape(600, "ring"), 2 * normal_sample(600, 2), control = control)
  })
})

test_that("new data may be incomplete, empty or reordered, and bad input is refused", {
  set.seed(9)
  fit <- quick_ratio(iris[51:150, 1:2], iris[1:2], keep_data = FALSE)
  rows <- data.frame(Sepal.Width = c(3, NA, 2.5), Sepal.Length = 6, other = "text")
  expect_equal(predict(fit, rows), c(predict(fit, c(6, 3)), NA, predict(fit, c(6, 2.5))))
  expect_named(predict(fit, rows, "gradient"), c("Sepal.Length", "Sepal.Width"))
  expect_length(predict(fit, rows[0, ]), 0)
  expect_equal(dim(predict(fit, rows[0, ], "gradient")), c(0, 2))
  expect_error(predict(fit), "keep_data")
  expect_error(predict(fit, rows, tpye = "ratio"), class = "mongeflow_error_argument")
  expect_error(density_ratio(1:3, 1:100), class = "mongeflow_error_size")
  expect_error(ratio_control(hidden = c(8, 0)), class = "mongeflow_error_argument")
  expect_error(importance_weights(iris), class = "mongeflow_error_argument")
})

test_that("a fit survives saving, can be plotted, and is refused when damaged", {
  set.seed(10)
  fit <- quick_ratio(sample_shape(500, "ring"), 2 * normal_sample(500, 2), loss = "lsdr")
  x <- normal_sample(5, 2)
  expect_identical(predict(unserialize(serialize(fit, NULL)), x), predict(fit, x))
  withr::local_pdf(NULL)
  expect_invisible(plot(fit))
  expect_invisible(plot(fit, columns = "y"))
  expect_invisible(plot(fit, "loss"))
  damage <- list(networks = list(1L), widths = c(2L, 9L, 1L), widths = -1L, regression = 0, features = 1, loss = "no")
  for (k in seq_along(damage)) {
    expect_error(predict(replace(fit, names(damage)[k], damage[k]), x), class = "mongeflow_error_damaged")
  }
})
