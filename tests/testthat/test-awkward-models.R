# The same awkward containers, arguments and times through every model. Each model is cut short, since only its reading
# is on trial.

set.seed(1)
first <- data.frame(a = rpois(80, 4) + 0, b = rnorm(80))
second <- data.frame(a = rpois(80, 5) + 0, b = rnorm(80, 1))

short_flow <- function(...) spline_flow(..., control = list(max_steps = 2))

# Each takes two samples and the weights of the first, and gives a function of new data.
readers <- list(
  ppmm = function(x, y, w, ...) {
    fit <- ppmm(x, y, w, ...)
    function(new) predict(fit, new, ties = "centre")
  },
  dppmm = function(x, y, w, ...) {
    fit <- dppmm(list(x, y), 1:2, list(w, NULL), ...)
    function(new) predict(fit, new, times = 2, ties = "centre")[-(1:2)]
  },
  spline_flow = function(x, y, w, ...) {
    fit <- short_flow(list(x, y), 1:2, list(w, NULL), ...)
    function(new) predict(fit, new, 2)
  },
  ept = function(x, y, w, ...) {
    fit <- ept(x, y, weights_target = w, control = ept_control(particles = 100, steps = 2, hidden = 8), ...)
    function(new) predict(fit, new, ties = "centre")
  },
  density_ratio = function(x, y, w, ...) {
    fit <- density_ratio(x, y, w, control = ratio_control(hidden = 8, folds = 2), ...)
    function(new) predict(fit, new)
  }
)

comparers <- list(
  mmd2 = function(x, y, w, ...) mmd2(x, y, 1, weights_x = w, ...),
  mmd_test = function(x, y, w, ...) mmd_test(x, y, permutations = 19, ...)$statistic
)

as_numbers <- function(x) unname(as.matrix(as.data.frame(x)))

answer <- function(name, x = first, y = second, w = NULL, new = second[1:3, ], ...) {
  withr::local_seed(2)
  as_numbers(if (name %in% names(readers)) readers[[name]](x, y, w, ...)(new) else comparers[[name]](x, y, w, ...))
}

for (name in names(c(readers, comparers))) {
  expected <- answer(name)

  test_that(paste(name, "reads every container alike, and matches columns by name"), {
    labelled <- first
    labelled$a <- structure(first$a, labels = c(none = 0), class = c("haven_labelled", "vctrs_vctr", "double"))
    labelled$b <- I(cbind(first$b))
    containers <- list(as.matrix(first), stats::ts(first), labelled, transform(first, a = as.integer(a)))
    if (requireNamespace("tibble", quietly = TRUE)) containers <- c(containers, list(tibble::as_tibble(first)))
    for (x in containers) expect_equal(answer(name, x), expected)
    shuffled <- cbind(second[2:1], note = "text")
    expect_equal(answer(name, y = shuffled, new = shuffled[1:3, ]), expected)
    expect_error(answer(name, y = second["a"]), "`b`", class = "mongeflow_error_column")
    expect_true(all(is.finite(answer(name, first$b, second$b, new = 0:1))))
  })

  test_that(paste(name, "names what it cannot read"), {
    spoilt <- function(value, rows = 5) stats::setNames(within(first, b[rows] <- value), c("a", "b {\u00e9}"))
    y <- stats::setNames(second, names(spoilt(0)))
    expect_error(answer(name, spoilt("1,5"), y), "`b \\{.*\"1,5\"", class = "mongeflow_error_column")
    expect_error(answer(name, spoilt(NA), y), "`b \\{.*row 5", class = "mongeflow_error_missing")
    expect_error(answer(name, spoilt(NA, TRUE), y), "`b \\{", class = "mongeflow_error_missing")
    expect_error(answer(name, spoilt(Inf), y), "`b \\{", class = "mongeflow_error_infinite")
    expect_error(answer(name, wieghts = 1), "wieghts")
  })

  if (name == "mmd_test") next
  test_that(paste(name, "refuses bad weights, and ignores a row of weight zero"), {
    for (w in list(1:3, rep(-1, 80), rep(0, 80))) expect_error(answer(name, w = w), class = "mongeflow_error_weights")
    expect_equal(answer(name, rbind(first, 1e6), w = c(rep(2, 80), 0)), expected)
  })

  if (name == "mmd2") next
  test_that(paste(name, "takes new data with a hole, no rows or one row"), {
    ask <- withr::with_seed(2, readers[[name]](first, second, NULL))
    holed <- as_numbers(ask(within(second[1:3, ], b[2] <- NA)))
    expect_true(all(is.na(holed[2, ])))
    expect_equal(holed[-2, ], expected[-2, ], tolerance = 1e-5)
    expect_identical(NROW(ask(second[0, ])), 0L)
    expect_equal(as_numbers(ask(second[3, ])), expected[3, , drop = FALSE], tolerance = 1e-5)
  })
}

test_that("a flow reads times as dppmm() does", {
  stacked <- rbind(first, second, first)
  drawn <- function(time, at, rows = 1:240) {
    data <- cbind(stacked, time = rep(time, each = 80))
    simulate(withr::with_seed(1, short_flow(. ~ time, data[rows, ])), 3, seed = 1, times = at)
  }
  expected <- drawn(c(1, 2, 10), 4)
  expect_equal(drawn(factor(c("1", "2", "10")), 4), expected)
  expect_equal(drawn(c(1, 2, 10), 4, c(161:240, 1:160)), expected)
  for (origin in list(as.POSIXct("2020-01-01", tz = "Asia/Tokyo"), as.difftime(0, units = "weeks"))) {
    expect_equal(drawn(origin + c(1, 2, 10), origin + 4), transform(expected, .time = origin + 4), ignore_attr = "seed")
  }
  expect_identical(drawn(c(0.1, 0.2, 0.3), 0.1 + 0.2), drawn(c(0.1, 0.2, 0.3), 0.3))
  expect_error(drawn(c("early", "mid", "late"), 1), "Give times as", class = "mongeflow_error_time")
  expect_error(drawn(c(7, 7, 7), 7), "time 7", class = "mongeflow_error_size")
  expect_error(drawn(c(1, 2, 10), 1, 1:161), "time 10", class = "mongeflow_error_size")
})

test_that("comparisons are unmoved by a constant column, and take more columns than rows", {
  expect_equal(mmd2(cbind(first, k = 7), cbind(second, k = 7)), mmd2(first, second))
  expect_lt(mmd_test(cbind(first, k = 7), cbind(second, k = 7), permutations = 99)$p.value, 0.05)
  expect_lt(mmd_test(normal_sample(20, 80), normal_sample(20, 80) + 0.5, permutations = 99)$p.value, 0.05)
})

test_that("every model reads a category alike as a factor or text, and names a level that it never saw", {
  with_side <- function(x, as) cbind(x, side = as(ifelse(x$b > 0.5, "right", "left")[c(2:80, 1)]))
  for (name in names(readers)) {
    ask <- function(as, new = with_side(second, as)[1:3, ]) {
      answer(name, with_side(first, as), with_side(second, as), new = new)
    }
    expect_equal(ask(identity), ask(factor), label = name)
    expect_error(ask(factor, cbind(second[1:3, ], side = "up")), "side.*up", class = "mongeflow_error")
  }
})
