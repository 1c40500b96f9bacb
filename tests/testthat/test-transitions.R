test_that("fates and ancestors of a shift are the normal probabilities, among many idle columns", {
  set.seed(1)
  day <- rep(0:1, each = 4000)
  x <- normal_sample(8000, 8)
  x[, 1] <- x[, 1] + day
  fit <- dppmm(x, day)
  side <- ifelse(x[, 1] > 0, "right", "left")
  crossing <- 0.5 - pnorm(-1)
  fates <- transitions(fit, side, 0, 1)
  expect_named(fates, c("origin", "fate", "share"))
  expect_lt(max(abs(fates$share - c(pnorm(-1) / 0.5, crossing / 0.5, 0, 1))), 0.05)
  expect_lt(max(abs(transitions(fit, side, 1, 0)$share - c(1, 0, crossing / pnorm(1), 0.5 / pnorm(1)))), 0.05)
  # The inner and outer groups have the same mean.
  expect_gt(min(transitions(fit, abs(x[, 2]) > 0.7)$share[c(1, 4)]), 0.9)
  expect_output(print(fates), "Fates at time 1")
  expect_tidy_plot(fates)
})

test_that("ties are split, and weights count at both ends", {
  set.seed(1)
  ill <- c(rep(0:1, c(900, 100)), rep(0:1, c(600, 400)))
  expected <- c(2 / 3, 1 / 3, 0, 1)
  expect_lt(max(abs(transitions(dppmm(ill, rep(0:1, each = 1000)), ill)$share - expected)), 0.05)
  even <- rep(0:1, 2000)
  weights <- c(rep(c(9, 1), 1000), rep(c(6, 4), 1000))
  expect_lt(max(abs(transitions(dppmm(even, rep(0:1, each = 2000), weights), even)$share - expected)), 0.05)
})

test_that("labels line up with the user's rows in every form", {
  set.seed(1)
  data <- transform(drifting_frame(100), type = ifelse(b > 0, "up", NA), w = rep(c(1, 0, 2), 100))[sample(300), ]
  data$a[1:9] <- NA
  run <- function(fit, labels) withr::with_seed(2, as.data.frame(transitions(fit, labels))[1:3])
  clean <- subset(data, w > 0 & !is.na(a) & b < 2)
  parts <- split(clean, clean$day)
  fit <- withr::with_seed(1, dppmm(cbind(a, b) ~ day, data, weights = w, subset = b < 2))
  listed <- withr::with_seed(1, dppmm(lapply(parts, `[`, c("a", "b")), 0:2, lapply(parts, `[[`, "w")))
  expect_identical(run(fit, ~type), run(fit, data$type))
  expect_equal(run(fit, data$type), run(listed, lapply(parts, `[[`, "type")))
  expect_identical(levels(run(fit, ~type)$fate), c("up", "<NA>"))
  expect_error(transitions(fit, clean$type), "300 rows", class = "mongeflow_error_size")
  expect_error(transitions(fit, ~kind), "kind", class = "mongeflow_error")
  expect_error(transitions(fit, ~type, 0, 0.5), "`to`", class = "mongeflow_error_time")
  expect_error(transitions(fit, ~type, 1, 1), class = "mongeflow_error_time")
})

test_that("ribbons pass through the snapshots between, and keep the table's masses at the ends", {
  set.seed(1)
  data <- drifting_frame(400, 0:3)
  moves <- transitions(dppmm(a ~ day, data), ~ a > 1.5)
  blocks <- ribbon_pictures(moves, NULL)[[1]]$blocks
  above <- with(subset(blocks, label == "TRUE"), (bottom - top) / 0.85)
  expect_lt(max(abs(above - tapply(data$a > 1.5, data$day, mean))), 0.06)
  expect_equal(above[4], sum(subset(moves, fate == "TRUE")$share * c(1 - above[1], above[1])))
  expect_identical(ribbon_pictures(moves, 2)[[1]]$times$label, c("day 0", "day 2", "day 3"))
  expect_identical(ribbon_pictures(moves, FALSE)[[1]]$times$label, c("day 0", "day 3"))
  expect_error(plot(moves, via = 3), "`via`", class = "mongeflow_error_time")
})
