test_that("every container gives the same matrix", {
  plain <- cbind(a = c(1, 0, 1), `b {é}` = c(0, 0, 1))
  frame <- as.data.frame(plain)
  same <- list(frame, ts(plain), plain > 0, `storage.mode<-`(plain, "integer"), `rownames<-`(plain, letters[1:3]))
  for (x in same) expect_identical(read_sample(x)$points, plain)
  expect_identical(read_sample(1:3)$points, cbind(V1 = c(1, 2, 3)))
  for (package in c("tibble", "data.table", "Matrix")) skip_if_not_installed(package)
  same <- list(tibble::as_tibble(frame), data.table::as.data.table(frame), Matrix::Matrix(plain, sparse = TRUE))
  for (x in same) expect_identical(read_sample(x)$points, plain)
})

test_that("labelled, 64-bit and matrix columns are read as their numbers", {
  frame <- data.frame(code = c(1, 2))
  frame$code <- structure(c(1, 2), labels = c(no = 1), class = c("haven_labelled", "vctrs_vctr", "double"))
  frame$big <- structure(c(5, 7) * 2^-1074, class = "integer64")
  frame$m <- cbind(p = 3:4, q = 5:6)
  expect_identical(read_sample(frame)$points, cbind(code = c(1, 2), big = c(5, 7), m.p = 3:4, m.q = 5:6))
  expect_identical(read_newdata(frame[3:1], read_sample(frame)$schema)$points, read_sample(frame)$points)
  frame$code <- structure(c(1, 99), na_values = 99, class = c("haven_labelled_spss", "haven_labelled"))
  expect_error(read_sample(frame), "`code` .* row 2", class = "mongeflow_error_missing")
})

test_that("what is not a finite number is named, with its place", {
  refused <- function(x, message) expect_error(read_sample(x), message, class = "mongeflow_error")
  refused(data.frame(a = 1:3, income = c("1", "2", "1,5")), "`income` .* text \\(\"1,5\" in row 3\\).*read.csv2")
  refused(data.frame(d = Sys.Date() + 1:2), "`d` .* Date")
  refused(data.frame(l = I(list(1, 2))), "`l` .* list")
  refused(cbind(a = 1:20, b = c(1:18, NA, 1)), "`b` of `x` is NA in row 19")
  refused(cbind(a = c(1, -Inf)), "`a` of `x` is -Inf in row 2")
  refused(data.frame(a = 1:2, b = NA), "`b` .* every other row")
  refused(numeric(), "no rows")
  refused(array(0, c(2, 2, 2)), "vector, matrix or data frame")
  refused(matrix(0, 1, 10001), "limit is 10,000")
  expect_identical(nrow(read_sample(rep(1e308, 20))$points), 20L)
})

test_that("weights are checked and normalised, and a zero weight removes its row", {
  sample <- read_sample(c(1, NA, 3), c(1, 0, 3))
  expect_equal(sample[c("weights", "rows")], list(weights = c(0.5, 1.5), rows = c(1L, 3L)))
  expect_identical(effective_size(sample$weights, 2), 1.6)
  expect_null(read_sample(1:3, rep(1e308, 3))$weights)
  for (bad in list(1:2, c(1, -1, 1), c(0, 0, 0), c(1, NA, 1), letters[1:3])) {
    expect_error(read_pair(1:3, 1:3, NULL, bad), "`weights_y`", class = "mongeflow_error_weights")
  }
})

test_that("a second sample is matched by name, or by position when names are lacking", {
  x <- data.frame(a = 1:2, b = 3:4)
  expect_identical(read_pair(x, data.frame(note = "u", b = 3:4, a = 1:2))$y$points, read_sample(x)$points)
  expect_identical(read_pair(x, cbind(1:2, 3:4))$y$points, read_sample(x)$points)
  expect_error(read_pair(x, data.frame(a = 1, c = 2)), "`y` has no column `b`", class = "mongeflow_error_column")
  expect_error(read_pair(x, matrix(0, 2, 3)), "3 columns and needs 2", class = "mongeflow_error_column")
  expect_error(read_pair(x, cbind(a = 1, b = 2, a = 3)), "more than one", class = "mongeflow_error_column")
})

test_that("new data come back in their own container, with NA for incomplete rows", {
  schema <- read_sample(data.frame(a = 1, b = 2))$schema
  echo <- function(x, with = schema) restore_container(read_newdata(x, with)$points, read_newdata(x, with))
  frame <- data.frame(a = c(1, NA, 3), b = c(4, NA, 6), row.names = c("u", "v", "w"))
  for (x in list(frame, frame[0, ], frame[2, ], as.matrix(frame), c(a = 1, b = 2), ts(cbind(a = 1, b = c(2, 3))))) {
    expect_identical(echo(x), x)
  }
  expect_identical(echo(c(b = 2, a = 1)), c(a = 1, b = 2))
  expect_identical(echo(c(u = 1, v = NA), read_sample(1:3)$schema), c(u = 1, v = NA))
  expect_identical(restore_rows(c(7, 8), read_newdata(frame, schema)), c(7, NA, 8))
  expect_error(read_newdata(cbind(NA, Inf), schema), "`b` of `newdata` is Inf", class = "mongeflow_error_infinite")
  expect_error(read_newdata(frame, list(names = 1)), class = "mongeflow_error_damaged")
})

test_that("results are laid out by time and then path, within a stated size", {
  schema <- list(names = c("a b", "log(c)"))
  long <- long_frame(list(cbind(1:2, 3:4) + 0, cbind(5:6, 7:8) + 0), c(0, 1), list(kind = "Date"), schema)
  expected <- data.frame(.id = c(1:2, 1:2), .time = .Date(c(0, 0, 1, 1)), a = c(1, 2, 5, 6), c = c(3, 4, 7, 8))
  expect_identical(long, setNames(expected, c(".id", ".time", "a b", "log(c)")))
  expect_error(check_output_size(2000000000L, 11L), class = "mongeflow_error_limit")
})

test_that("a seed works as in stats::simulate()", {
  set.seed(1)
  before <- .Random.seed
  drawn <- with_simulation_seed(5, runif(2))
  expect_identical(.Random.seed, before)
  expect_identical(c(drawn), withr::with_seed(5, runif(2)))
  expect_identical(attr(drawn, "seed"), attr(simulate(lm(dist ~ speed, cars), seed = 5), "seed"))
  expect_identical(attr(with_simulation_seed(NULL, runif(2)), "seed"), before)
})

test_that("a period counts all of its parts", {
  withr::local_timezone("UTC")
  skip_if_not_installed("lubridate")
  expect_identical(c(read_sample(data.frame(stay = lubridate::ms(c("1:30", "2:05"))))$points), c(90, 125))
  expect_identical(as_times(lubridate::days(1:2), "time")$values, c(86400, 172800))
})

test_that("columns and times in other units than the fit's are refused", {
  measured <- function(x, unit) {
    structure(x, units = structure(list(numerator = unit, denominator = character()), class = "symbolic_units"))
  }
  metres <- data.frame(a = 1:3, b = measured(c(1, 5, 2), "m"))
  expect_identical(read_pair(metres, metres)$y$points, read_pair(metres, data.frame(a = 1:3, b = c(1, 5, 2)))$y$points)
  kilometres <- data.frame(b = measured(c(1, 5, 2), "km"), a = 1:3)
  expect_error(read_pair(metres, kilometres), "`b` of `y` is in km and must be in m", class = "mongeflow_error_column")
  expect_error(read_newdata(kilometres, read_sample(metres)$schema), "km", class = "mongeflow_error_column")
  clock <- as_times(measured(1:2, "h"), "time")$clock
  expect_identical(read_times(1.5, clock, c(1, 2)), 1.5)
  expect_error(read_times(measured(1.5, "min"), clock, c(1, 2)), "in min", class = "mongeflow_error_time")
})

test_that("zoo and xts series keep their class and index", {
  skip_if_not_installed("xts")
  values <- cbind(a = c(1, NA, 3), b = c(4, 5, 6))
  days <- as.Date("2020-01-01") + c(0, 1, 5)
  kinds <- list(xts::xts(values[-2, ], days[-2]), zoo::zoo(values[-2, ], days[-2]), zoo::zoo(values[, 1], days))
  for (series in kinds) {
    new <- read_newdata(series, read_sample(na.omit(series))$schema)
    expect_equal(restore_container(2 * new$points, new), 2 * series)
  }
})
