test_that("fates follow the truth of a branching process, and its genes rank first", {
  set.seed(1)
  cells <- branching_cells(600)
  fit <- dppmm(cbind(a, b, c, d) ~ day, cells)
  probabilities <- fates(fit, ~type)
  expect_identical(dimnames(probabilities), list(rownames(cells)[1:600], c("glia", "neuron")))
  expect_equal(unname(rowSums(probabilities)), rep(1, 600))
  reruns <- branch_step(as.matrix(cells[rep(1:200, 100), 1:2]), 3)
  expect_gt(cor(probabilities[1:200, "neuron"], rowMeans(matrix(reruns[, 1] > 0, 200))), 0.9)
  expect_lt(abs(mean(probabilities[, "neuron"]) - mean(cells$type[cells$day == 3] == "neuron")), 0.05)
  expect_output(print(probabilities), "each fate at day 3.*590 more rows")
  expect_tidy_plot(probabilities)
  expect_tidy_plot(probabilities, columns = "PC1")

  # Genes 1 to 3 rise towards neurons, 4 to 6 towards glia, and 7 with time alone.
  rates <- cbind(outer(cells$a, rep(c(1.5, -1.5), each = 3)), cells$day, matrix(0, nrow(cells), 93))
  genes <- matrix(log1p(rpois(length(rates), exp(rates))), nrow(cells))
  drivers <- transport_drivers(fit, genes, fate = probabilities)
  expect_setequal(head(drivers$variable[drivers$fate == "neuron"], 3), c("V1", "V2", "V3"))
  expect_setequal(head(transport_drivers(fit, genes, fate = "glia")$variable, 3), c("V4", "V5", "V6"))
  expect_setequal(head(transport_drivers(fit, genes, to = 3)$variable, 7), paste0("V", 1:7))
  expect_output(print(drivers), "first 10 of 100")
  expect_tidy_plot(drivers)
})

test_that("groups that have parted are certain, a rare one too, and a small sample is less sure", {
  set.seed(1)
  type <- rep(rep(c("a", "b", "rare"), c(490, 490, 20)), 2)
  x <- normal_sample(2000, 3) + cbind(c(a = -8, b = 8, rare = 24)[type], rep(0:1, each = 1000), 0)
  probabilities <- fates(dppmm(unname(x), rep(0:1, each = 1000)), type)
  expect_gt(
    min(tapply(probabilities[cbind(1:1000, match(type[1:1000], colnames(probabilities)))], type[1:1000], mean)), 0.75
  )
  doubt <- function(n) {
    x <- rnorm(2 * n, rep(0:1, each = n))
    mean(apply(fates(dppmm(x, rep(0:1, each = n)), x > 1), 1L, min))
  }
  expect_gt(doubt(40), 1.5 * doubt(4000))
})

test_that("ancestors, several snapshots and tied rows keep the order of the data", {
  set.seed(1)
  data <- data.frame(day = rep(0:1, each = 1000), ill = c(rep(0:1, c(900, 100)), rep(0:1, c(600, 400))))[sample(2000), ]
  fit <- dppmm(ill ~ day, data)
  both <- fates(fit, ~ill, from = 0:1)
  expect_identical(rownames(both), as.character(1:2000))
  expect_lt(max(abs(both[, "1"] - ifelse(data$day == 0 & data$ill == 0, 1 / 3, data$ill))), 0.07)
  ancestors <- fates(fit, ~ill, from = 1, to = 0)
  expect_lt(max(abs(ancestors[, "1"] - data$ill[data$day == 1] / 4)), 0.07)
  expect_output(print(ancestors), "each ancestor at day 0")
  expect_error(fates(fit, ~ill, 1, 1), class = "mongeflow_error_time")
  expect_error(fates(fit), "`labels`", class = "mongeflow_error_argument")
})

test_that("a SingleCellExperiment gives its labels, genes and cell names", {
  skip_if_not_installed("SingleCellExperiment")
  set.seed(1)
  cells <- branching_cells(100, 2, 0:1)
  experiment <- SingleCellExperiment::SingleCellExperiment(
    list(logcounts = t(cbind(idle = rnorm(200), marker = as.matrix(cells["a"])[, 1]))),
    colData = cells[c("day", "type")],
    reducedDims = list(PCA = as.matrix(cells[1:2]))
  )
  fit <- dppmm(experiment, time = "day")
  expect_identical(rownames(fates(fit, ~type)), colnames(experiment)[1:100])
  expect_identical(transport_drivers(fit, experiment, "neuron")$variable, c("marker", "idle"))
})

test_that("the fates of a diffusion are its own probabilities, and every finding takes its fit", {
  set.seed(1)
  # From x, this Ornstein-Uhlenbeck process reaches a normal law of mean x exp(-t / 2) and variance 1 - exp(-t).
  day <- rep(0:3, each = 600)
  x <- rnorm(day, 2 * exp(-day / 2), sqrt(1 + 3 * exp(-day)))
  fit <- fit_sde(x, day)
  found <- fates(fit, x > 1, to = 2)[, "TRUE"]
  expect_lt(mean(abs(found - pnorm(x[day == 0] * exp(-1), 1, sqrt(1 - exp(-2))))), 0.1)
  expect_equal(sum(transitions(fit, x > 1, 2, 0)$share), 2)
  expect_equal(transport_drivers(fit)$shift, diff(2 * exp(-(0:3) / 2)), tolerance = 0.4)
  speeds <- transport_speed(fit)
  expect_true(all(speeds$noise < speeds$speed))
})
