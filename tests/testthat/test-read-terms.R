term_values <- function(formula, data, newdata) unname(read_newdata(newdata, read_formula(formula, data)$schema)$points)

test_that("a factor inside a term keeps its training levels", {
  set.seed(1)
  data <- data.frame(
    day = 1:2, a = rnorm(60), sex = sample(c("f", "m"), 60, TRUE), size = gl(3, 20, labels = c("S", "M", "L"))
  )
  expect_equal(term_values(as.numeric(factor(sex)) ~ day, data, data.frame(sex = "m")), cbind(2))
  expect_equal(term_values(as.integer(size) ~ day, data, data.frame(size = factor("M"))), cbind(2))
  expect_equal(term_values(I(a * unclass(size)) ~ day, data, data.frame(a = 2, size = "L")), cbind(6))
  expect_equal(term_values(as.numeric(interaction(sex, size)) ~ day, data, data.frame(sex = "m", size = "M")), cbind(4))
  expect_equal(term_values(match(sex, unique(sex)) ~ day, data, data[2, ]), cbind(match(data$sex[2], unique(data$sex))))
  expect_error(
    term_values(as.numeric(factor(sex)) ~ day, data, data.frame(sex = "x")), "`factor\\(sex\\)` is \"x\"",
    class = "mongeflow_error_level"
  )
})

test_that("a term that one row alone would get wrong is refused, though a few rows agree", {
  data <- data.frame(day = 1:2, a = replace(numeric(60), 7, 1))
  code <- function(x) match(x, sort(unique(x)))
  expect_error(term_values(code(a) ~ day, data, data.frame(a = 1)), "depends on other rows")
})

test_that("functions may be named with their package", {
  set.seed(1)
  data <- data.frame(day = 1:2, a = rnorm(60), b = runif(60))
  new <- data.frame(a = 1:2, b = 0.5)
  expected <- cbind((new$a - mean(data$a)) / sd(data$a), predict(poly(data$b, 2), new$b))
  expect_equal(term_values(base::cbind(base::scale(a), stats::poly(b, 2)) ~ day, data, new), unname(expected))
})

test_that("the time's term applies to new rows", {
  data <- data.frame(t = rep(c(0, 9), 30), a = 1:60)
  schema <- read_formula(a ~ log1p(t / max(t)), data)$schema
  expect_equal(newdata_times(data.frame(a = 1, t = 3), schema), log1p(1 / 3))
  expect_identical(newdata_times(data.frame(a = 1, .time = 3), schema), 3)
  expect_identical(newdata_times(cbind(a = 1:2, t = 3), read_formula(a ~ t, data)$schema), c(3, 3))
  expect_null(newdata_times(data.frame(a = 1), schema))
})

test_that("weights and subset are looked for where lm() looks, and then in the caller", {
  data <- data.frame(day = 1:2, a = 1:100)
  formula <- local({
    w <- rep(1:2, each = 50)
    keep <- 1:90
    a ~ day
  })
  w <- rep(2:1, each = 50)
  keep <- 11:100
  read <- read_formula(formula, data, weights = w, subset = keep)
  mean_at <- coef(lm(update(formula, ~ 0 + factor(day)), data, weights = w, subset = keep))
  expect_equal(unlist(Map(weighted.mean, read$points, read$weights)), unname(mean_at))
  wrapper <- function(formula, weights) read_formula(formula, data, weights = weights)
  expect_identical(wrapper(formula, w)$weights, read_formula(a ~ day, data, weights = w)$weights)
})
