people <- function(n, shares, shift = 0) {
  data.frame(age = rnorm(n, 40 + 10 * shift, 10), region = sample(c("east", "north", "west"), n, TRUE, shares))
}

test_that("a point mass gets the ratio of its shares, at a bound or inside, and has no gradient", {
  set.seed(1)
  for (at in c(0, 2)) {
    amounts <- function(share) ifelse(runif(4000) < share, at, rlnorm(4000, 0, 2))
    denominator <- amounts(0.1)
    fit <- quick_ratio(amounts(0.5), denominator)
    expect_lt(max(abs(predict(fit, at + c(0, 0.05, 1), "log_ratio") - log(c(5, 5 / 9, 5 / 9)))), 0.25)
    expect_lt(abs(weighted.mean(denominator == at, importance_weights(fit)) - 0.5), 0.03)
    expect_equal(predict(fit, at, "gradient"), 0)
  }
})

test_that("lognormal samples give their closed form, with the gradient in the data's units", {
  set.seed(2)
  fit <- quick_ratio(rlnorm(4000, 0.5, 1.5), rlnorm(4000, 0, 2))
  at <- exp(seq(-2, 3, 0.5))
  expect_lt(max(abs(predict(fit, at, "log_ratio") - dlnorm(at, 0.5, 1.5, TRUE) + dlnorm(at, 0, 2, TRUE))), 0.25)
  differences <- row_differences(function(x) predict(fit, x), cbind(at), 1e-4)
  expect_equal(predict(fit, at, "gradient"), as.vector(differences), tolerance = 0.01)
})

test_that("among 160 columns, one correlation is found and the ratio averages 1", {
  set.seed(3)
  x <- normal_sample(600, 160)
  x[, 2] <- 0.6 * x[, 1] + 0.8 * x[, 2]
  fit <- density_ratio(x, normal_sample(600, 160), control = list(hidden = 8, folds = 2, max_updates = 20))
  z <- normal_sample(2000, 160)
  expect_gt(cor(predict(fit, z, "log_ratio"), dnorm(z[, 2], 0.6 * z[, 1], 0.8, TRUE) - dnorm(z[, 2], log = TRUE)), 0.7)
  expect_equal(mean(predict(fit, z)), 1, tolerance = 0.15)
})

test_that("the weights of a small sample remove the bias that a shrunken ratio leaves", {
  set.seed(4)
  left <- replicate(8, {
    x <- normal_sample(100, 5)
    0.3 - weighted.mean(rowMeans(x), importance_weights(quick_ratio(0.3 + normal_sample(1000, 5), x)))
  })
  expect_lt(abs(mean(left)), 0.05)
})

test_that("raking reaches feasible means by an exponential tilt", {
  set.seed(5)
  x <- normal_sample(200, 3)
  shares <- rake(x, double(200), c(0.5, 0, -0.2), 1e-9)
  expect_equal(drop(shares %*% x), c(0.5, 0, -0.2), tolerance = 0.02)
  expect_lt(max(abs(residuals(lm(log(shares) ~ x)))), 1e-8)
})

test_that("a formula takes categories, and gives the fit of its two groups", {
  set.seed(6)
  groups <- list(new = people(3000, c(2, 3, 5), 0.5), old = people(3000, c(5, 3, 2)))
  data <- cbind(do.call(rbind, groups), wave = rep(names(groups), each = 3000), id = 1:6000)
  fit <- withr::with_seed(1, quick_ratio(wave ~ . - id, data))
  expect_equal(importance_weights(fit), withr::with_seed(1, importance_weights(quick_ratio(groups$new, groups$old))))
  at <- data.frame(region = c("east", "north", "west"), age = 42.5)
  expect_equal(predict(fit, at), c(0.4, 1, 2.5), tolerance = 0.15)
  expect_equal(predict(fit, at, "log_gradient"), data.frame(age = rep(0.05, 3), region = 0), tolerance = 0.3)
  expect_equal(predict(fit), predict(fit, groups$old))
  expect_equal(summary(fit)$balance["region: west", "weighted"], mean(groups$new$region == "west"), tolerance = 0.02)
  expect_output(print(fit), "wave = new over wave = old")
  expect_error(predict(fit, data.frame(age = 1, region = "south")), "region.*south", class = "mongeflow_error")
  withr::local_pdf(NULL)
  for (columns in list(NULL, "region", c("region", "age"))) expect_invisible(plot(fit, columns = columns))
})

test_that("a formula's weights follow the second group's rows, through subsets, holes and pipes", {
  set.seed(7)
  data <- cbind(people(600, c(1, 1, 1)), arm = c("a", "b", "c"), w = runif(600))
  data$age[5] <- NA
  fit <- data |> density_ratio(arm ~ log(abs(age)) * region, weights = w, subset = arm != "c")
  expect_equal(which(importance_weights(fit) == 0), 2)
  expect_gt(cor(importance_weights(fit), data$w[data$arm == "b"]), 0.6)
  expect_equal(nobs(update(fit, subset = arm != "b")), 400)
  expect_output(print(fit), "1 observation deleted")
  expect_error(density_ratio(arm ~ age, data), "two values, not 3", class = "mongeflow_error_size")
  expect_error(density_ratio(arm ~ age - w, data), "I()", fixed = TRUE, class = "mongeflow_error_formula")
})

test_that("a factor of many levels shows its differences, and invents none", {
  set.seed(8)
  draw <- function(shares) data.frame(place = factor(sample(300, 6000, TRUE, shares)))
  shares <- exp(rnorm(300))
  fit <- suppressWarnings(quick_ratio(draw(shares), draw(NULL)))
  expect_gt(cor(predict(fit, data.frame(place = factor(1:300)), "log_ratio"), log(shares)), 0.85)
  expect_lt(sd(predict(quick_ratio(draw(NULL), draw(NULL)), type = "log_ratio")), 0.12)
})

test_that("a part of the numerator that the denominator lacks is reported, and a thin tail is not", {
  set.seed(9)
  x <- people(2000, c(10, 9, 1))
  expect_warning(fit <- quick_ratio(x, people(2000, c(1, 1, 0))), "region: west", class = "mongeflow_warning_overlap")
  expect_equal(summary(fit)$uncovered, mean(x$region == "west"), tolerance = 0.05)
  expect_warning(fit <- quick_ratio(x, x[x$age < 50, ]), class = "mongeflow_warning_overlap")
  expect_equal(summary(fit)$uncovered, mean(x$age >= 50), tolerance = 0.05)
  expect_no_warning(quick_ratio(rnorm(500, 0.7), rnorm(500)))
})

test_that("a refit on the kept data repeats the fit", {
  set.seed(10)
  x <- people(200, 1:3)
  y <- people(200, 3:1)
  fit <- withr::with_seed(1, quick_ratio(x, y))
  expect_equal(withr::with_seed(1, refit_model(fit, training_data(fit)))$weights, fit$weights)
})
