# Under the null hypothesis, 200 p-values reject at 20% no more often than chance allows.
expect_level <- function(run) expect_lte(sum(replicate(200, run()$p.value) <= 0.2), qbinom(0.999, 200, 0.2))

test_that("the level holds with heavy ties", {
  withr::local_seed(1)
  expect_level(function() mmd_test(matrix(rbinom(24, 1, 0.2), 12), matrix(rbinom(60, 1, 0.2), 30), 39))
})

test_that("the level holds with confounded strata, and with unequal clusters inside them", {
  withr::local_seed(1)
  site <- rep(1:2, each = 10)
  arm <- rep(c(1, 2, 1, 2), c(7, 3, 3, 7))
  expect_level(function() mmd_test(rnorm(20, 3 * site), group = arm, strata = site, permutations = 39))
  expect_level(function() {
    id <- rep(1:20, 1 + rpois(20, 2 * site))
    value <- rnorm(20, 3 * site)[id] + rnorm(length(id), sd = 0.3)
    mmd_test(value, group = arm[id], strata = site[id], cluster = id, permutations = 39)
  })
})

test_that("strata reveal a paired difference, and one that imbalance hides", {
  withr::local_seed(1)
  before <- rnorm(40)
  after <- before + rnorm(40, 0.1, 0.05)
  expect_gt(mmd_test(before, after, 199)$p.value, 0.5)
  expect_lt(mmd_test(before, after, 199, strata = list(1:40, 1:40))$p.value, 0.05)
  site <- rep(1:2, each = 100)
  arm <- rep(c(1, 2, 1, 2), c(80, 20, 20, 80))
  test <- mmd_test(rnorm(200, 2 * site + 1.2 * (arm == 1)), group = arm, strata = site, permutations = 199)
  expect_lt(test$p.value, 0.02)
  expect_gt(predict(test, 5.5), predict(test, 1.5))
})

test_that("under imbalance, a wide kernel ranks as the Mantel-Haenszel statistic does", {
  withr::local_seed(1)
  site <- rep(1:2, each = 400)
  arm <- rep(c(1, 2, 1, 2), c(320, 80, 120, 280))
  value <- rbinom(800, 1, c(0.2, 0.7)[site] - 0.04 * (arm == 2))
  exact <- mantelhaen.test(table(value, arm, site), exact = TRUE)$p.value
  expect_lt(abs(mmd_test(value, group = arm, strata = site, bandwidth = 5, permutations = 9999)$p.value - exact), 0.04)
})

test_that("designs that cannot be permuted are explained", {
  refused <- function(code, pattern) expect_error(code, pattern, class = "mongeflow_error")
  arm <- rep(1:2, each = 8)
  refused(mmd_test(1:16, group = arm, strata = arm), "no labels to exchange")
  refused(mmd_test(1:16, group = arm, cluster = rep(1:8, 2)), "more than one group.*`strata`")
  refused(mmd_test(1:16, group = arm, cluster = c(rep(0, 8), 1:8)), "\"1\" has a single cluster")
  refused(mmd_test(1:5, 2), "\"y\" has a single row")
  few <- rep(1:4, each = 4)
  expect_warning(mmd_test(1:16, group = arm, cluster = few), "6 ways", class = "mongeflow_warning_design")
})

test_that("replicates that are followed over times are permuted whole", {
  set.seed(1)
  data <- expand.grid(cell = 1:10, time = 1:3, replicate = 1:6)
  data$arm <- data$replicate > 3
  data$a <- rnorm(180) + data$time + 5 * data$arm
  # Of the 20 ways to label six replicates, two separate the arms.
  expect_equal(mmd_test(a ~ arm, data, strata = time, cluster = replicate)$p.value, 0.1, tolerance = 0.3)
  # Replicates seen at other times are not exchanged with those.
  late <- transform(data, time = time + 3, replicate = replicate + 6, a = a + 3)
  expect_equal(
    mmd_test(a ~ arm, rbind(data, late), permutations = 9999, strata = time,
    cluster = replicate)$p.value, 0.005, tolerance = 0.8
  )
})
