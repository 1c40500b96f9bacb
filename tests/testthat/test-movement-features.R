test_that("features that are the fit's own columns move as those do", {
  set.seed(1)
  x <- normal_sample(4000, 2)
  x[2001:4000, ] <- cbind(x[2001:4000, 1] + 1, 3 * x[2001:4000, 2])
  drivers <- transport_drivers(dppmm(x, rep(0:1, each = 2000)), cbind(x, x[, 1] + 1e8, 5), scale = FALSE)
  drivers <- drivers[order(drivers$variable), ]
  expect_lt(max(abs(c(drivers$shift, drivers$movement) - c(1, 0, 1, 0, 1, 2, 1, 0))), 0.25)
  expect_equal(drivers$movement[3], drivers$movement[1], tolerance = 1e-6)
})

test_that("sparse, dense, transposed and reordered features agree with cov.wt()", {
  skip_if_not_installed("Matrix")
  set.seed(1)
  cells <- transform(branching_cells(40, 2, 0:2), w = runif(120))
  cells$a[3] <- NA
  fit <- dppmm(cbind(a, b) ~ day, cells, weights = w)
  genes <- matrix(rpois(120 * 6, 0.5) * rep(1:0, c(600, 120)), 120, dimnames = list(rownames(cells), paste0("g", 1:6)))
  sparse <- Matrix::Matrix(genes, sparse = TRUE)
  fate <- fates(fit, ~type, from = 1)[, "glia"]
  run <- function(features) {
    withr::local_seed(1)
    list(transport_drivers(fit, features, fate), transport_drivers(fit, features))
  }
  dense <- run(genes)
  forms <- list(
    sparse, Matrix::t(sparse), methods::as(sparse, "TsparseMatrix"), sparse[120:1, ], t(genes), as.data.frame(genes)
  )
  for (features in forms) expect_equal(run(features), dense)
  truth <- cov.wt(cbind(fate, genes[41:80, 1:5]), cells$w[41:80], cor = TRUE)$cor[1, -1]
  expect_equal(dense[[1]]$correlation[order(dense[[1]]$variable)], c(unname(truth), 0))

  expect_error(run(unname(genes[-1, ])), "119 rows", class = "mongeflow_error_size")
  expect_error(run(sparse[-1, ]), "cell1", class = "mongeflow_error_column")
  expect_error(run(cells), "`type`", class = "mongeflow_error_column")
  expect_error(transport_drivers(fit, genes, unname(fate)), "row names", class = "mongeflow_error_argument")
  expect_error(transport_drivers(fit, genes, "muscle", ~type), "muscle", class = "mongeflow_error_argument")
  sparse[50, 2] <- NA
  expect_error(run(sparse), "`g2`", class = "mongeflow_error_missing")
  sparse@i[1] <- 500L
  expect_error(run(sparse), class = "mongeflow_error")
})

test_that("a gene that differs only between snapshots drives no fate", {
  set.seed(1)
  cells <- branching_cells(100, 2, 0:2)
  fit <- dppmm(cbind(a, b) ~ day, cells)
  drivers <- transport_drivers(fit, cbind(clock = cells$day, marker = cells$a + 100 * cells$day), "neuron")
  expect_gt(drivers$correlation[1], 0.8)
  expect_identical(drivers$correlation[2], 0)
})
