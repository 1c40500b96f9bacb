test_that("ordinary points are flagged at the stated level, and odd combinations always", {
  set.seed(1)
  draw <- function(n, day) {
    a <- rnorm(n)
    data.frame(day = day, a = a + 10 * day, b = 1e4 * (a + rnorm(n, sd = 0.1)))
  }
  data <- rbind(draw(2000, 0), draw(2000, 1))
  for (fit in list(dppmm(. ~ day, data), dppmm(. ~ day, data, keep_data = FALSE))) {
    expect_lt(abs(mean(novelty(fit, draw(2000, 1), times = 1, level = 0.1)$outside) - 0.1), 0.03)
    points <- data.frame(b = c(0, -1e4, 0, 0), a = c(0, 1, NA, 5))
    expect_identical(novelty(fit, points, times = c(0, 0, NA, 0.5))$outside, c(FALSE, TRUE, NA, FALSE))
    expect_identical(novelty(fit, points)$outside[c(1, 4)], c(FALSE, TRUE))
  }
  expect_identical(nrow(novelty(fit, points[0, ])), 0L)
  expect_error(novelty(fit, points, times = 0:1), class = "mongeflow_error_time")
  expect_tidy_plot(novelty(fit, points))
  expect_tidy_plot(novelty(fit, points)[1:2, ], columns = "PC1")
})

test_that("few rows, ties and constants still give an answer", {
  fit <- dppmm(cbind(count = rep(0:2, 20), dose = 5), rep(0:1, each = 30))
  expect_identical(novelty(fit, cbind(count = c(1, 9, 1), dose = c(5, 5, 5.01)))$outside, c(FALSE, TRUE, TRUE))
})

test_that("a map compares points with its source, or with its target", {
  set.seed(1)
  map <- ppmm(rnorm(300), rnorm(300, 10))
  expect_identical(novelty(map, c(0, 10))$outside, c(FALSE, TRUE))
  expect_identical(novelty(map, c(0, 10), inverse = TRUE)$outside, c(TRUE, FALSE))
  expect_error(novelty(map, 0, times = 1), "inverse", class = "mongeflow_error_argument")
})

test_that("unseen levels and unseen combinations are novel", {
  set.seed(1)
  data <- transform(drifting_frame(300, 0:1), kind = c("x", "y", "z"))
  data$b <- data$b + 8 * (data$kind == "z")
  found <- novelty(dppmm(. ~ day, data), data.frame(a = 0.5, b = c(8, 8, 0, 0), kind = c("z", "x", "w", NA)))
  expect_identical(found$outside, c(FALSE, TRUE, TRUE, NA))
  expect_tidy_plot(found)
  expect_tidy_plot(found, columns = "kind")
  mislabelled <- transform(iris[c(1, 51, 101), ], Species = "setosa")
  expect_identical(novelty(dppmm(iris, rep(1:2, 75)), mislabelled)$outside, c(FALSE, TRUE, TRUE))
})
