clustered <- function(n, centres, prob = NULL) {
  centres[sample.int(nrow(centres), n, TRUE, prob), ] + normal_sample(n, ncol(centres))
}

distance_to <- function(x, centres) sqrt(apply(x, 1, function(row) min(colSums((t(centres) - row)^2))))

test_that("far-apart clusters are found, and smooth or heavy-tailed samples have none", {
  withr::local_seed(1)
  expect_equal(find_clusters(clustered(600, 30 * diag(6)))$count, 6)
  expect_equal(find_clusters(rbind(normal_sample(990, 2), 10 + normal_sample(10, 2) / 2))$count, 2)
  counts <- replicate(10, sapply(list(normal_sample(500, 20), exp(normal_sample(500, 3))), \(x) find_clusters(x)$count))
  expect_lt(mean(counts > 1), 0.15)
})

test_that("draws stay in their clusters, at snapshots and between", {
  withr::local_seed(1)
  centres <- 30 * normal_sample(8, 5)
  fit <- dppmm(list(clustered(800, centres), clustered(800, centres)), 0:1)
  drawn <- split(simulate(fit, 1000, times = c(0, 0.5, 1))[-(1:2)], rep(1:3, each = 1000))
  astray <- sapply(drawn, function(x) mean(distance_to(x, centres) > 6))
  expect_true(all(astray < c(0.01, 0.25, 0.01)))
})

test_that("a piecewise map gives the target's shares, and is invertible with the right Jacobian", {
  withr::local_seed(1)
  centres <- 40 * cbind(cos(1:5), sin(2 * 1:5))
  x <- clustered(1500, centres, 1:5)
  y <- clustered(1500, centres, 5:1)
  map <- ppmm(x, y)
  expect_true(is_piecewise(map$maps))
  moved <- fitted(map)
  share <- function(rows) apply(centres, 1, function(centre) mean(distance_to(rows, rbind(centre)) < 6))
  expect_lt(max(abs(share(moved) - share(y))), 0.03)
  expect_equal(predict(map, moved, inverse = TRUE), x, tolerance = 1e-6)
  slopes <- lapply(1:2, function(j) (predict(map, x + 1e-7 * (col(x) == j)) - moved) / 1e-7)
  found <- log(slopes[[1]][, 1] * slopes[[2]][, 2] - slopes[[1]][, 2] * slopes[[2]][, 1])
  expect_lt(quantile(abs(predict(map, x, type = "log_jacobian") - found), 0.99), 1e-3)
})

test_that("the plan between shares is optimal", {
  withr::local_seed(1)
  # On a line the optimal plan is the monotone one, whatever the order of the rows.
  from <- runif(7)
  to <- runif(9)
  supply <- proportions(runif(7))
  demand <- proportions(runif(9))
  flows <- transport_plan(outer(from, to, "-")^2, supply, demand)
  ends <- list(c(0, cumsum(supply[order(from)])), c(0, cumsum(demand[order(to)])))
  monotone <- pmax(outer(ends[[1]][-1], ends[[2]][-1], pmin) - outer(ends[[1]][-8], ends[[2]][-10], pmax), 0)
  expect_equal(flows[order(from), order(to)], monotone)
})
