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
