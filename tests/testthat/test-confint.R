test_that("intervals for a mean are those of t.test()", {
  set.seed(1)
  data <- drifting_frame(400, 0:1)
  found <- confint(dppmm(a ~ day, data), level = 0.8, times = 1, replicates = 300, nsim = 2000)
  expect_named(found, c(".time", "term", "estimate", "lower", "upper"))
  expected <- t.test(data$a[data$day == 1], conf.level = 0.8)$conf.int
  expect_equal((found$upper - found$lower) / diff(expected), 1, tolerance = 0.2)
  expect_lt(abs(found$lower + found$upper - sum(expected)) / 2, 0.4 * diff(expected))
})

test_that("clusters that span snapshots widen a level but not a change", {
  set.seed(1)
  data <- transform(drifting_frame(300, 0:1), village = rep(1:20, 30))
  data$a <- data$a + rnorm(20, sd = 2)[data$village]
  values <- attr(confint(dppmm(a ~ day, data), cluster = ~village, replicates = 60), "replicates")
  means <- with(data, tapply(a, list(village, day), mean))
  expect_equal(sd(values[1, ]) / (sd(means[, 1]) / sqrt(20)), 1, tolerance = 0.3)
  expect_lt(sd(values[2, ] - values[1, ]), 0.35 * sd(values[1, ]))
})

test_that("cluster labels line up through subset, missing values and zero weights", {
  set.seed(1)
  data <- transform(drifting_frame(100, 0:1), id = rep(1:10, 20), w = rep(c(1, 2, 0, 1), 50), use = runif(200) < 0.9)
  data <- data[sample(200), ]
  data$a[1:5] <- NA
  data$id[1:5] <- NA
  clean <- subset(data, use & w > 0 & !is.na(a))
  run <- function(data) {
    set.seed(2)
    confint(dppmm(a ~ day, data, weights = w, subset = use), cluster = data$id, replicates = 4)
  }
  expect_identical(run(data), run(clean))
  fit <- dppmm(b ~ day, data)
  expect_error(confint(fit, cluster = clean$id), "200 rows", class = "mongeflow_error_size")
  expect_error(confint(fit, cluster = data$id), "row 1,", class = "mongeflow_error_missing")
  expect_error(confint(fit, cluster = data$day), "single cluster", class = "mongeflow_error_size")
  expect_warning(confint(fit, cluster = rep(1:4, 50), replicates = 2), "few clusters", class = "mongeflow_warning")
})

test_that("a resample keeps clusters whole, makes no ties and empties no snapshot", {
  set.seed(1)
  data <- dppmm(a ~ day, drifting_frame(24, 0:3))$data
  clusters <- list(rep(1:8, 3), rep(5:12, 3), rep(21:28, 3), rep(12:19, 3))
  plan <- resampling_plan(data, clusters)
  expect_equal(plan$stages[[1]]$sizes, c(19, 8))
  for (run in 1:20) {
    drawn <- reweight_samples(data, draw_factors(plan)$factors)
    kept <- lapply(drawn$rows, function(rows) unlist(clusters)[rows])
    expect_true(all(unlist(lapply(kept, table)) == 3) && !anyDuplicated(unlist(drawn$points)))
    expect_setequal(intersect(kept[[1]], 5:8), intersect(kept[[2]], 5:8))
  }
})

test_that("statistics take frames or matrices, and name their terms", {
  set.seed(1)
  fit <- dppmm(. ~ day, drifting_frame(500, 0:1))
  terms <- function(...) confint(fit, ..., times = 0.5, replicates = 2, nsim = 100)$term
  expect_identical(terms("b"), "b")
  expect_identical(terms(-1), "b")
  expect_identical(terms(statistic = function(x) c(big = mean(x$a > 1), 2)), c("big", "statistic2"))
  expect_identical(terms(statistic = function(x) mean(x %*% c(1, 1))), "statistic")
  expect_identical(terms(2, statistic = cor), "b:a")
  expect_error(terms("c"), "`parm`", class = "mongeflow_error_argument")
  expect_error(terms(statistic = function(x) "text"), "numbers", class = "mongeflow_error_argument")
  expect_error(terms(replicate_count = 3), class = "mongeflow_error_argument")
  bands <- confint(fit, "a", times = c(0, 0.5), probs = c(0.25, 0.75), replicates = 5)
  expect_identical(bands$term, rep(c("a 25%", "a 75%"), 2))
  expect_lt(max(abs(bands$estimate - qnorm(c(0.25, 0.75), bands$.time))), 0.2)
  expect_tidy_plot(bands)
  expect_tidy_plot(confint(fit, replicates = 2)[1:2, ])
})

test_that("limits stay within what a statistic can be", {
  set.seed(1)
  data <- data.frame(day = rep(0:1, each = 40), ill = c(1, numeric(39), rep(0:1, 20)))
  found <- confint(dppmm(ill ~ day, data), replicates = 30)
  expect_true(all(found$lower >= 0 & found$lower <= found$estimate & found$estimate <= found$upper))
})

test_that("limits for a rare share are near Clopper and Pearson's", {
  set.seed(1)
  for (count in c(3, 12)) {
    exact <- binom.test(count, 2000)$conf.int
    limits <- bootstrap_limits(rbinom(4000, 2000, count / 2000) / 2000, count / 2000, qnorm(0.975))
    expect_lt(max(abs(limits - exact)) / diff(exact), 0.15)
  }
  expect_identical(bootstrap_limits(c(2, 2, NA), 1, 2), c(1, 2))
  expect_identical(bootstrap_limits(c(NA, NA), NA, 2), c(NA_real_, NA_real_))
})

test_that("a cluster formula sees the data as they were fitted", {
  set.seed(1)
  data <- transform(drifting_frame(100, 0:1), g = rep(1:10, each = 20) + rep(c(0, 10), 100))
  fit <- dppmm(a ~ day, data)
  before <- withr::with_seed(2, confint(fit, cluster = data$g, replicates = 3))
  data <- data[order(data$a), ]
  expect_identical(withr::with_seed(2, confint(fit, cluster = ~g, replicates = 3)), before)
})

test_that("statistics see categories and given columns in their own class", {
  set.seed(1)
  data <- transform(drifting_frame(300, 0:1), sex = c("f", "m", "m"), ill = b > 1)
  data$a <- data$a + 3 * (data$sex == "m")
  fit <- dppmm(cbind(a, ill) ~ day | sex, data)
  found <- function(...) confint(fit, ..., times = 0, replicates = 2)
  means <- found()
  expect_identical(means$term, c("a", "ill = FALSE", "ill = TRUE", "sex = f", "sex = m"))
  expect_equal(means$estimate[3:4], c(mean(data$ill[1:300]), 1 / 3), tolerance = 0.1)
  expect_equal(found(statistic = function(x) diff(tapply(x$a, x$sex, mean)))$estimate, 3, tolerance = 0.15)
  expect_equal(found("a", given = list(sex = "m"))$estimate, 3, tolerance = 0.1)
  expect_identical(found(probs = 0.5)$term, "a 50%")
  expect_error(found(statistic = function(x) x %*% 1:3), "data frame", class = "mongeflow_error_argument")
})

test_that("intervals reach past the data only when asked, and widen there", {
  set.seed(1)
  fit <- dppmm(a ~ day, drifting_frame(200, 0:1))
  expect_error(confint(fit, times = 4), "extrapolate", class = "mongeflow_error_time")
  found <- confint(fit, times = c(1, 4), extrapolate = TRUE, replicates = 40)
  expect_equal(attr(found, "std_error") * sqrt(200), c(1, 5), tolerance = 0.35)
  expect_gt(expect_tidy_plot(found)[2], 4)
  expect_tidy_plot(rbind(near = found[1, ], other = confint(fit, replicates = 2)))
})

test_that("only the snapshots near a time are refitted", {
  set.seed(1)
  fit <- dppmm(a ~ day, drifting_frame(100, 1:14))
  expect_identical(snapshots_near(fit, 7.5), 4:11)
  expect_identical(snapshots_near(fit, 13:14, 13:14), 9:12)
  found <- confint(fit, times = 12, replicates = 30, cluster = rep(1:50, 28))
  expect_equal(found$estimate, mean(fit$data$points[[12]]), tolerance = 0.01)
  expect_equal(attr(found, "std_error") / 0.1, 1, tolerance = 0.45)
})
