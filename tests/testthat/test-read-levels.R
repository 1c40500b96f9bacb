people <- function(n = 120) {
  data.frame(
    day = rep_len(1:3, n), a = rnorm(n), region = factor(rep_len(c("north", "south"), n), c("south", "east", "north")),
    size = ordered(sample(c("S", "M", "L"), n, TRUE), c("S", "M", "L")),
    job = sample(c("vet", "Cook", "baker"), n, TRUE), owner = runif(n) < 0.5
  )
}

test_that("categories become codes and come back in their own class, in every input form", {
  set.seed(1)
  data <- people()
  by_day <- data[order(data$day), -1]
  row.names(by_day) <- NULL
  forms <- list(
    read_formula(. ~ day, data), read_formula(cbind(a, region, size, job, owner) ~ day, data),
    read_snapshots(data, "day"), read_snapshots(split(data[-1], data$day))
  )
  for (read in forms) {
    expect_identical(long_frame(read$points, read$times, read$clock, read$schema)[-(1:2)], by_day)
    expect_identical(lengths(read$schema$levels), c(0L, 2L, 3L, 3L, 2L))
  }
  new <- read_newdata(data[5:1, 6:1], read$schema)
  expect_identical(restore_container(new$points, new), data[5:1, -1])
  expect_null(read_sample(matrix(c(TRUE, FALSE), 4, 2))$schema$levels)
  one <- read_newdata(c(u = "vet", v = NA), read_sample(data$job)$schema)
  expect_identical(restore_container(one$points, one), c(u = "vet", v = NA))
  term <- read_formula(cbind(a, high = a > 0, band = cut(a, c(-Inf, 0, 1, Inf))) ~ day, data)$schema
  expect_equal(read_newdata(data.frame(a = 0.5), term)$points, cbind(a = 0.5, high = 2, band = 2))
})

test_that("samples with different levels share their union", {
  pair <- read_pair(data.frame(g = factor(c("b", "c"))), data.frame(g = c("a", "c", "c")))
  expect_identical(pair$x$schema$levels[[1]], factor(c("b", "c", "a"), c("b", "c", "a")))
  expect_identical(lapply(pair, function(sample) drop(sample$points)), list(x = c(1, 2), y = c(3, 2, 2)))
  sizes <- function(...) ordered(c(...), c(...))
  merged <- read_pair(sizes("M", "L"), sizes("S", "M"))$x$schema$levels[[1]]
  expect_identical(merged, sizes("S", "M", "L"))
  expect_error(read_pair(sizes("S", "L"), sizes("L", "S")), "do not fix one order")
  expect_error(read_pair(sizes("S", "L"), sizes("M", "L")), "do not fix one order")
  expect_error(read_pair(data.frame(g = "a"), data.frame(g = 1)), "`g` of `x` is text .* numbers as column `g` of `y`")
  expect_identical(drop(read_pair(c(TRUE, FALSE), c(0, 1))$x$points), c(1, 0))
  expect_identical(read_sample(c("a", "b", "c"), c(1, 0, 1))$schema$levels[[1]], c("a", "c"))
})

test_that("new rows are coded by their labels, and a level that the fit never saw is named", {
  set.seed(1)
  schema <- read_sample(people()[c("region", "owner")])$schema
  new <- data.frame(region = factor(c("north", "south", NA)), owner = c(1, 0, 1))
  expect_equal(read_newdata(new, schema)$points, cbind(region = 2:1, owner = 2:1))
  expect_error(
    read_newdata(data.frame(region = c("north", "east"), owner = TRUE), schema),
    "column `region` of `newdata` is \"east\" in row 2", class = "mongeflow_error_level"
  )
  expect_equal(drop(read_newdata(c(1e5, 4), read_sample(factor(c(4, 1e5)))$schema)$points), 2:1)
  expect_error(read_newdata(data.frame(a = "x"), read_sample(data.frame(a = 1))$schema), "`a` of `newdata` is text")
  expect_error(read_newdata(new, replace(schema, "levels", list(list(1, 2)))), class = "mongeflow_error_damaged")
})

test_that("text that is really numbers, dates or identifiers is refused, and labels with digits are not", {
  set.seed(1)
  refused <- function(column, message) expect_error(read_sample(data.frame(a = 1, column)), message)
  refused(c("$1,200", "$950", "n/a"), "`column` of `x` is text \\(\"\\$1,200\" in row 1")
  refused(c("12 %", "7 %"), "\"12 %\"")
  refused(c("1\u00a0200 \u20ac", "900 \u20ac"), "`column`")
  refused(c("03/04/2020", "04/04/2020"), "03/04/2020")
  refused(factor(sub(".", ",", round(rnorm(500), 1), fixed = TRUE)), "is a factor .*read.csv2")
  refused(paste0("id", 1:100), "\"id1\" in row 1.* identifiers")
  refused(factor(1:100), "identifiers")
  expect_error(read_formula(. ~ Time, ChickWeight), "`Chick` holds identifiers")
  expect_error(read_pair(paste0("id", 1:50), paste0("id", 50:1)), "identifiers, such as \"id1\"")
  labels <- list(
    c("18-29", "30-44", "65+"), factor(c(0.5, 1, 2)), c("0", "1", "2 or more", "none"), c("\u7537", "\u5973")
  )
  for (column in labels) expect_length(read_sample(column)$schema$levels[[1]], length(column))
  expect_length(read_sample(factor(rep(1:1000, 2)))$schema$levels[[1]], 1000)
  expect_error(read_sample(factor(rep(1:10001, 2))), "10,001 levels", class = "mongeflow_error_limit")
})

test_that("distances between coded rows depend on neither the order nor the names of unordered levels", {
  set.seed(1)
  data <- people(30)[-1]
  distances <- function(data) {
    sample <- read_sample(data)
    as.vector(dist(embed_categories(sample$points, sample$schema)))
  }
  renamed <- transform(data, job = chartr("vCb", "azm", job), region = relevel(region, "north"), owner = !owner)
  expect_equal(distances(renamed), distances(data))
  expect_equal(distances(data["job"]), sqrt(2) * as.vector(as.dist(outer(data$job, data$job, "!="))))
  expect_equal(distances(data["size"]), as.vector(dist(as.integer(data$size))) / sqrt(2 / 3))
})

test_that("columns that are conditioned on come last, and return to their place", {
  set.seed(1)
  data <- people()
  schema <- read_formula(. ~ day | region + log(exp(a)), data)$schema
  expect_identical(schema$names, c("size", "job", "owner", "region", "log(exp(a))"))
  expect_identical(schema$given, 4:5)
  expect_equal(unname(read_given(list(a = 1:2, region = "north"), schema)), cbind(2, 1:2))
  expect_equal(unname(read_given(data.frame(region = "south"), schema)), cbind(1, NA))
  expect_error(read_given(data.frame(region = "south", b = 1), schema), "`given` has no column `a`")
  expect_error(read_formula(a ~ day | a, data), "both modelled and conditioned on")

  pair <- read_pair(data, data[6:1], given = c("region", "day"))
  expect_identical(pair$x$schema$names, c("a", "size", "job", "owner", "region", "day"))
  expect_identical(pair$x$points, pair$y$points)
  new <- read_newdata(data, pair$x$schema)
  expect_equal(restore_container(new$points, new), data)
  x <- matrix(rnorm(30), 10)
  pair <- read_pair(x, x, given = 1)
  new <- read_newdata(x, pair$x$schema)
  expect_identical(unname(new$points), x[, c(2, 3, 1)])
  expect_identical(restore_container(new$points, new), x)
  expect_error(read_pair(data, data, given = "sex"), "no column `sex`")
})

test_that("text that is spelt in two ways draws a warning, and text in any encoding is kept", {
  expect_warning(read_pair(c("male", "female"), "Male "), "\"male\", \"Male \"", class = "mongeflow_warning_level")
  expect_silent(read_sample(factor(c("AA", "Aa", "aa"))))
  for (text in list(c("caf\xe9", "tea"), c(iconv("caf\u00e9", "UTF-8", "latin1"), "tea"))) {
    sample <- read_sample(text)
    expect_identical(points_frame(sample$points, sample$schema)[[1]], text)
  }
})
