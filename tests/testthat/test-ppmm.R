test_that("the inverse undoes the map, inside the data and far outside", {
  set.seed(1)
  for (d in c(1, 2, 7)) {
    y <- if (d == 1) rnorm(1500, c(-3, 3)) else banana_sample(1500, d)
    map <- ppmm(normal_sample(2000, d), y)
    x <- rbind(normal_sample(500, d), 20 * normal_sample(20, d))
    expect_matches(fitted(map), y)
    expect_lt(max(abs(predict(map, predict(map, x), inverse = TRUE) - x)), 1e-8)
    expect_lt(max(abs(predict(map, predict(map, x, inverse = TRUE)) - x)), 1e-8)
  }
})

test_that("the log Jacobian agrees with finite differences, both ways", {
  set.seed(2)
  targets <- list(banana_sample(2000) %*% diag(c(1, 50, 0.1)), exp(banana_sample(2000)))
  targets$parted <- banana_sample(2000) + cbind(0, 0, rep(c(0, 100), 1000))
  for (y in targets) {
    map <- ppmm(normal_sample(2000, 3), y, scale = TRUE)
    x <- normal_sample(40, 3)
    expected <- differenced_log_jacobian(map, x)
    expect_equal(predict(map, x, type = "log_jacobian"), expected, tolerance = 1e-5)
    expect_equal(predict(map, predict(map, x), inverse = TRUE, type = "log_jacobian"), -expected, tolerance = 1e-5)
  }
})

test_that("Gaussian to Gaussian agrees with the closed form", {
  set.seed(3)
  for (d in c(2, 6)) {
    from <- crossprod(normal_sample(3 * d, d)) / (3 * d)
    to <- crossprod(normal_sample(2 * d, d)) / d
    root <- matrix_root(from)
    middle <- matrix_root(root %*% to %*% root)
    exact <- function(x) x %*% solve(root) %*% middle %*% solve(root) + 3
    map <- ppmm(normal_sample(20000, d) %*% root, normal_sample(15000, d) %*% matrix_root(to) + 3)
    x <- normal_sample(1000, d) %*% root
    expect_lt(sum((predict(map, x) - exact(x))^2) / (1000 * sum(diag(to))), 0.003)
    expect_equal(transport_cost(map), sqrt(9 * d + sum(diag(from + to - 2 * middle))), tolerance = 0.01)
  }
})

test_that("one dimension agrees with the quantile map, and a vector stays a vector", {
  set.seed(4)
  x <- rnorm(5000)
  y <- rgamma(3000, 2)
  shares <- seq(0.02, 0.98, 0.01)
  map <- ppmm(x, y)
  expect_lt(max(abs(ecdf(y)(predict(map, quantile(x, shares))) - shares)), 0.01)
  expect_null(dim(fitted(map)))
  expect_false(is.unsorted(predict(map, seq(-50, 50, 0.01)), strictly = TRUE))
})

test_that("a known Monge map between non-Gaussian laws is recovered", {
  set.seed(5)
  rotation <- qr.Q(qr(normal_sample(4, 4)))
  truth <- function(x) (x %*% rotation + 0.8 * sin(x %*% rotation)) %*% t(rotation)
  map <- ppmm(normal_sample(8000, 4), truth(normal_sample(8000, 4)))
  x <- normal_sample(2000, 4)
  expect_lt(sum((predict(map, x) - truth(x))^2) / sum(truth(x)^2), 0.01)
})

test_that("fitted values and the cost are those of predict()", {
  set.seed(6)
  x <- data.frame(a = rnorm(300), b = rnorm(300), row.names = paste0("r", 1:300))
  y <- data.frame(b = rnorm(400, 5), a = rnorm(400, -2, 3))
  weights <- runif(300)
  map <- ppmm(x, y, weights_x = weights)
  expect_equal(fitted(map), predict(map, x))
  expect_equal(transport_cost(map), sqrt(weighted.mean(rowSums((fitted(map) - x)^2), weights)))
  expect_equal(colMeans(predict(map, inverse = TRUE)), sapply(x, weighted.mean, weights), tolerance = 0.05)
  expect_identical(nobs(map), 700L)
  lean <- update(map, keep_data = FALSE)
  expect_error(fitted(lean), "keep_data", class = "mongeflow_error")
  expect_identical(dim(predict(lean, x)), dim(x))
})

test_that("movement is least in the data's own units, unless they are scaled", {
  set.seed(7)
  units <- diag(c(1, 100))
  x <- normal_sample(3000, 2) %*% units
  y <- normal_sample(3000, 2) %*% chol(matrix(c(1, 0.9, 0.9, 1), 2)) %*% units
  own <- ppmm(x, y)
  expect_gt(cor(x[, 2], fitted(own)[, 2]), 0.99)
  expect_lt(transport_cost(own), transport_cost(ppmm(x, y, scale = TRUE)) / 3)
})

test_that("threads change nothing, and every vector path agrees with the baseline", {
  set.seed(8)
  x <- normal_sample(3000, 6)
  y <- banana_sample(3000, 6)
  y[, 6] <- rt(3000, 2)
  weights <- runif(3000)
  expect_same_on_threads(function() ppmm(x, y, weights_y = weights))
  map <- ppmm(x, y)
  expect_same_on_paths(function() predict(map, x), 1e-10)
  expect_same_on_paths(function() predict(map, y, inverse = TRUE, type = "log_jacobian"), 1e-10)
  published <- ppmm_control("published", tolerance = 0.01)
  expect_same_on_paths(function() fitted(ppmm(x, y[, 6:1], control = published)), 1e-8)
  fits <- lapply(vector_paths(), function(path) with_vector_path(path, withr::with_seed(1, fitted(ppmm(x, y)))))
  for (moved in fits) expect_matches(moved, y)
  for (wide in fits[-(1:2)]) expect_equal(wide, fits[[2]], tolerance = 1e-10)
})

test_that("bad arguments are named before any work", {
  expect_error(ppmm(1:5, 1:5, control = list(steps = 1)), "`control`", class = "mongeflow_error_argument")
  expect_error(ppmm(1:5, 1:5, scale = "z"), "`scale`", class = "mongeflow_error_argument")
  expect_error(ppmm(normal_sample(2, 1001), normal_sample(2, 1001)), "1,000", class = "mongeflow_error_limit")
  expect_error(transport_cost(1), "`object`", class = "mongeflow_error_argument")
  map <- ppmm(rnorm(50), rpois(50, 3))
  expect_error(predict(map, 0, type = "log_jacobian"), class = "mongeflow_error_support")
  expect_error(predict(map, 0, invers3 = TRUE), "`invers3`", class = "mongeflow_error_argument")
})

test_that("edges that both samples have stay sharp, unless that would bend a straight relation", {
  withr::local_seed(1)
  box <- function(n, sizes) sweep(matrix(runif(n * 3, -1, 1), n), 2, sizes, "*")
  moved <- predict(ppmm(box(500, 1), box(500, 1:3)), box(5000, 1))
  expect_lt(mean(sweep(abs(moved), 2, 1.02 * 1:3, ">")), 0.005)
  summed <- function(x) cbind(x[, 1:2], x[, 1] + x[, 2] + x[, 3] / 100)
  moved <- predict(ppmm(summed(box(2000, 1)), summed(box(2000, 1:3))), summed(box(5000, 1)))
  expect_equal(sd(moved[, 3] - moved[, 1] - moved[, 2]), 0.03 / sqrt(3), tolerance = 0.2)
})

test_that("groups far apart keep their shares and spreads, and gain no correlation within", {
  withr::local_seed(1)
  groups <- function(n, share) cbind(rnorm(n) + 1000 * (seq_len(n) <= share * n), normal_sample(n, 4))
  for (share in c(0.3, 0.4, 0.6)) {
    map <- ppmm(groups(5000, 0.3), groups(5000, share))
    x <- groups(20000, 0.3)
    moved <- predict(map, x)
    low <- moved[abs(moved[, 1]) < 5, ]
    expect_lt(abs(nrow(low) / 20000 - (1 - share)), 0.025)
    expect_equal(sd(low[, 1]), 1, tolerance = 0.1)
    expect_lt(max(abs(cor(low)[1, -1])), 0.12)
    x[1:4, 1] <- c(-1e7, -30, 500, 2000)
    expect_lt(max(abs(predict(map, predict(map, x), inverse = TRUE) - x) / (1 + abs(x[, 1]))), 1e-6)
  }
})

test_that("a thin group far from a wide one gains no correlation either", {
  withr::local_seed(1)
  sensor <- function(n) cbind(ifelse(seq_len(n) <= 0.7 * n, rnorm(n, 0, 0.02), rnorm(n, 60, 2)), normal_sample(n, 3))
  drawn <- as.matrix(simulate(dppmm(replicate(4, sensor(5000), FALSE), 1:4), 20000, times = 4)[-(1:2)])
  thin <- drawn[abs(drawn[, 1]) < 0.1, ]
  expect_equal(c(nrow(thin) / 20000, sd(thin[, 1]) / 0.02), c(0.7, 1), tolerance = 0.05)
  expect_lt(max(abs(cor(thin)[1, -1])), 0.15)
})

test_that("a curve or a ring in two of sixty columns is found", {
  withr::local_seed(1)
  moved <- function(pair) {
    y <- normal_sample(1500, 60)
    y[, c(7, 41)] <- pair
    predict(ppmm(normal_sample(1500, 60), y), normal_sample(3000, 60))[, c(7, 41)]
  }
  z <- normal_sample(1500, 2)
  curve <- moved(cbind(z[, 1], z[, 1]^2 + z[, 2] / 2))
  expect_gt(cor(curve[, 1]^2, curve[, 2], method = "spearman"), 0.6)
  ring <- moved(z / sqrt(rowSums(z^2)) + 0.15 * normal_sample(1500, 2))
  expect_lt(cor(ring[, 1]^2, ring[, 2]^2), -0.4)
})

test_that("copies of rows give the map of the rows themselves, even beside a count", {
  draw <- function(shift) cbind(a = rnorm(200, shift), b = rnorm(200), count = rpois(200, 3))
  withr::local_seed(1)
  x <- draw(0)
  y <- draw(1)
  maps_of <- function(rows) withr::with_seed(2, ppmm(x[rows, ], y[rows, ]))$maps
  expect_equal(maps_of(rep(1:200, 5)), maps_of(1:200))
})
