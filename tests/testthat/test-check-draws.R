judge <- function(data, draws, weights = NULL, levels = NULL, ...) {
  schema <- list(names = letters[seq_len(ncol(data))], levels = levels)
  judge_sample(list(points = data, weights = weights), list(points = draws), schema, "Try again.", ...)
}

test_that("the forest's AUC nears the best possible for a shift", {
  set.seed(1)
  expect_true(judge(normal_sample(30, 2), normal_sample(30, 2))$matches)
  verdict <- judge(normal_sample(1500, 3), normal_sample(1500, 3) + rep(c(0, 2, 0), each = 1500))
  expect_equal(verdict$auc, pnorm(2 / sqrt(2)), tolerance = 0.04)
  expect_match(verdict$text[1], "differ from the data")
  expect_match(verdict$text[2], "`b` is at")
  expect_match(verdict$text[3], "Try again")
})

test_that("samples of one law seldom raise an alarm, with ties, weights or copies", {
  set.seed(1)
  draw <- function(n) cbind(rcauchy(n), rpois(n, 1), pmax(rnorm(n), 0))
  alarms <- replicate(12, !c(
    judge(draw(200), draw(400))$matches, judge(draw(200), draw(400), rexp(200)^2)$matches,
    judge(normal_sample(100, 3)[rep(1:100, 3), ], normal_sample(400, 3))$matches
  ))
  expect_lte(sum(alarms), 6)
})

test_that("tails, point masses, impossible rows and categories are named", {
  set.seed(1)
  x <- normal_sample(2000, 2)
  y <- normal_sample(2000, 2)
  expect_match(judge(x, replace(y, 1:60, 30:89))$text[2], "`a` is at least .* of the draws but 0")
  expect_match(judge(replace(x, 1:100, 0.5), y)$text[2], "`a` is exactly 0.5 in 0% of the draws but 5% of the data")
  people <- cbind(rep(1:2, 1000), c(1, 1, 1, 2))
  levels <- list(c("male", "female"), c(FALSE, TRUE))
  verdict <- judge(people, replace(people, cbind(c(4 * 1:40, 4 * 1:40 + 1), 1), rep(1:2, each = 40)), levels = levels)
  expect_match(verdict$text[2], "`a` is \"male\" and `b` is \"TRUE\" in 2% of the draws but 0% of the data")
  expect_false(judge(cbind(x[, 1], 0.8 * x[, 1] + 0.6 * x[, 2]), y)$matches)
})

test_that("weights count, in few rows and in a subsample of many", {
  set.seed(1)
  x <- normal_sample(6000, 1)
  shifted <- normal_sample(1000, 1) + 0.7
  expect_true(judge(x, shifted, exp(0.7 * x[, 1]))$matches)
  expect_false(judge(x, shifted)$matches)
})

test_that("columns that are given may differ, but not the others at like values", {
  set.seed(1)
  draw <- function(centre, slope) {
    z <- rnorm(1500, centre)
    cbind(slope * z + rnorm(1500), z)
  }
  expect_true(judge(draw(0, 1), draw(0.7, 1), given = 2L)$matches)
  expect_false(judge(draw(0, 1), draw(0.7, 0), given = 2L)$matches)
})

test_that("a summary opens with the verdict, and leaves the random stream alone", {
  set.seed(1)
  data <- drifting_frame(200)
  fit <- dppmm(. ~ day, data)
  before <- .Random.seed
  report <- summary(fit)
  expect_identical(.Random.seed, before)
  expect_match(capture.output(report)[1], "draws match the data")
  runif(1)
  expect_identical(summary(fit), report)
  fit$data$points[[2]][, 2] <- 3 * fit$data$points[[2]][, 2]
  expect_identical(summary(fit)$maps$within_noise, c(TRUE, FALSE, TRUE))
  expect_output(print(summary(fit)$verdict), "at day 1")
  expect_output(print(summary(dppmm(. ~ day, data, keep_data = FALSE))), "not checked")
})
