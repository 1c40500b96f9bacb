test_that("each measure of departure is about a normal deviate under the normal law", {
  set.seed(1)
  z <- normal_sample(1000, 200)
  # The larger of two deviates, each on slightly too many degrees of freedom.
  expect_lt(abs(mean(departure_from_normal(z)) - 0.3), 0.3)
  expect_lt(max(shape_evidence(list(z))), 0.5)
})

test_that("the screen finds shape in single columns, in pairs and in a shared spread, and nowhere else", {
  set.seed(2)
  z <- normal_sample(2000, 30)
  z[, 3] <- runif(2000)
  z[, 8] <- z[, 8] + 0.3 * z[, 20]^2
  z[, 25] <- sin(5 * z[, 11]) + 0.3 * z[, 25]
  expect_equal(network_axes(shape_evidence(list(z)), 2000), c(3, 8, 11, 20, 25))
  shared <- normal_sample(1000, 60) / sqrt(rchisq(1000, 20) / 20)
  expect_gt(mean(shape_evidence(list(shared)) > 0), 0.8)
})

test_that("rows are sampled in proportion to their weights", {
  set.seed(3)
  expect_equal(tabulate(systematic_rows(c(1, 6, 3), 3, 20)), c(2, 12, 6))
})

test_that("among 100 columns, the flow learns a curve in two, and its density stays exact", {
  set.seed(4)
  draw <- function(n) lapply(bent_snapshots(n, 1:2), function(x) cbind(normal_sample(n, 50), x, normal_sample(n, 48)))
  fit <- quick_flow(draw(1500), 1:2, steps = 400)
  expect_output(print(fit), "on 2 of 100 axes")
  untrained <- fit
  untrained$network <- new_flow_network(flow_settings(fit$control, fit$sizes, 2, 3000, TRUE), 2, 1)
  fresh <- draw(1000)[[2]]
  expect_gt(mean(predict(fit, fresh, 2) - predict(untrained, fresh, 2)), 0.5)
  # Under one density, the mean ratio of another to it is 1.
  drawn <- flow_draws(untrained, 2, 20000)
  expect_equal(mean(exp(predict(fit, drawn, 2) - predict(untrained, drawn, 2))), 1, tolerance = 0.15)
  # With normal margins, the untrained flow is a Gaussian.
  untrained$track$margins[[2]] <- lapply(1:100, normal_margin, 50)
  root <- 50 * untrained$whitening$roots[[2]]
  gaussian <- -mahalanobis(fresh, 1:100, crossprod(root)) / 2 - determinant(sqrt(2 * pi) * root)$modulus[1]
  expect_equal(predict(untrained, fresh, 2), gaussian, tolerance = 1e-5)
})

test_that("groups that show only across many columns are found", {
  set.seed(5)
  draw <- function(n) normal_sample(n, 100) + 0.3 * c(-1, 1)
  drawn <- flow_draws(quick_flow(list(draw(1000), draw(1000)), 1:2), 2)
  # The truth is 0.02, and a Gaussian gives 0.25.
  expect_lt(mean(abs(rowMeans(drawn)) < 0.1), 0.08)
})

test_that("training ends after one cycle when there is nothing to gain", {
  set.seed(6)
  for (cols in c(2, 100)) {
    expect_equal(max(spline_flow(replicate(2, normal_sample(1000, cols), FALSE), 1:2)$history$step), 200)
  }
})
