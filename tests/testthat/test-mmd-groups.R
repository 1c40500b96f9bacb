outcome <- function(...) withr::with_seed(1, mmd_test(..., permutations = 49))[c("statistic", "p.value", "kernels")]

test_that("every input form gives the same test", {
  flowers <- iris[51:150, ]
  x <- flowers[1:50, 1:4]
  y <- flowers[51:100, 1:4]
  expected <- outcome(x, y)
  expect_identical(outcome(as.matrix(x), y[4:1]), expected)
  expect_identical(outcome(list(x, y)), expected)
  expect_identical(outcome(flowers, group = "Species"), expected)
  expect_identical(outcome(flowers, group = flowers$Species), expected)
  expect_identical(outcome(. ~ Species, flowers), expected)
  expect_identical(outcome(. ~ as.character(Species), flowers[100:1, ]), expected)
  subsetted <- withr::with_seed(1, mmd_test(. ~ Species, iris, subset = Species != "setosa", permutations = 49))
  expect_identical(subsetted$kernels, expected$kernels)
})

test_that("strata and clusters may be expressions, names or formulas, and the dot leaves them out", {
  run <- function(test) withr::with_seed(1, test)$kernels
  expected <- run(mmd_test(ToothGrowth$len, group = ToothGrowth$supp, strata = ToothGrowth$dose, permutations = 49))
  expect_identical(run(mmd_test(. ~ supp, ToothGrowth, strata = dose, permutations = 49)), expected)
  expect_identical(run(mmd_test(. ~ supp, ToothGrowth, strata = "dose", permutations = 49)), expected)
  expect_identical(run(mmd_test(. ~ supp, ToothGrowth, strata = ~dose, permutations = 49)), expected)
  expect_identical(run(mmd_test(ToothGrowth, group = "supp", strata = "dose", permutations = 49)), expected)
  chicks <- mmd_test(. ~ Diet, ChickWeight, cluster = Chick, permutations = 9)
  expect_identical(colnames(chicks$points), c("weight", "Time"))
  expect_match(chicks$method, "4-sample.*50 clusters")
})

test_that("identifiers that print alike stay apart", {
  id <- rep(2^52 + 1:10, each = 2)
  expect_match(mmd_test(1:20, group = rep(1:2, each = 10), cluster = id, permutations = 9)$method, "10 clusters")
})

test_that("missing values follow na.action in a formula, and are otherwise refused", {
  test <- mmd_test(Ozone ~ Month, airquality, permutations = 9)
  expect_identical(nrow(test$points), sum(!is.na(airquality$Ozone)))
  expect_output(print(test), "37 observations deleted")
  refused <- function(code, pattern) expect_error(code, pattern, class = "mongeflow_error_missing")
  refused(mmd_test(Ozone ~ Month, airquality, na.action = na.fail), "`Ozone`.*row 5")
  refused(mmd_test(1:6, group = c(1, 1, NA, 2, 2, 2)), "`group` is missing in row 3")
})

test_that("unusable groups are refused", {
  refused <- function(code, pattern) expect_error(code, pattern, class = "mongeflow_error")
  refused(mmd_test(1:9), "two samples")
  refused(mmd_test(1:9, 1:9, group = 1:9), "two samples")
  refused(mmd_test(1:9, group = 1:2), "`group` must be a vector with one label for each of the 9 rows")
  refused(mmd_test(1:9, 1:9, strata = 1:9), "`strata`.*18 rows")
  refused(mmd_test(1:9, group = rep("a", 9)), "1 group")
  refused(mmd_test(1:400, group = rep(1:200, 2)), "200 groups")
  refused(mmd_test(len ~ supp + dose, ToothGrowth), "one grouping variable")
})
