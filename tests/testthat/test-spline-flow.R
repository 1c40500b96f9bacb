set.seed(1)
bent <- bent_snapshots(700)
bent_frame <- data.frame(day = rep(0:2, each = 700), do.call(rbind, bent))
bent_fit <- quick_flow(cbind(a, b) ~ day, bent_frame, steps = 400)

bent_truth <- function(x, time) dnorm(x[, 1], log = TRUE) + dnorm(x[, 2], time * (1 + x[, 1]^2 / 3), 0.4, log = TRUE)

test_that("the flow learns a known curved density, at and between snapshots", {
  set.seed(2)
  for (time in c(0, 1.5, 2)) {
    x <- bent_snapshots(3000, time)[[1]]
    expect_lt(abs(mean(bent_truth(x, time) - predict(bent_fit, x, time))), 0.2)
  }
  scores <- summary(bent_fit)$snapshots
  expect_gt(scores$log_density[3] - scores$gaussian[3], 0.5)
})

test_that("in the plane, the density integrates to 1 and is that of the draws", {
  set.seed(3)
  grid <- expand.grid(a = seq(-6, 6, 0.06), b = seq(-6, 18, 0.06))
  for (time in c(0.4, 2)) {
    mass <- predict(bent_fit, grid, time, "density") * 0.06^2
    expect_equal(sum(mass), 1, tolerance = 3e-3)
    drawn <- flow_draws(bent_fit, time, 40000)
    expect_lt(abs(sum(mass[grid$a > 0.03 & grid$b < 1.53]) - mean(drawn[, 1] > 0.03 & drawn[, 2] < 1.53)), 0.01)
  }
})

test_that("on a line, the density integrates to 1 in the data's units, with heavy tails, bounds and presets", {
  set.seed(4)
  x <- lapply(1:3, function(time) 1e4 * rlnorm(300, time / 3))
  heavy <- quick_flow(x, 1:3)
  paper <- spline_flow(x, 1:3, control = spline_flow_control("reduced", max_steps = 30))
  grid <- exp(seq(-12, 22, 0.002))
  for (fit in list(heavy, paper)) {
    for (time in c(1, 2.3)) expect_equal(sum(predict(fit, grid, time, "density") * grid) * 0.002, 1, tolerance = 2e-3)
  }
})

test_that("draws map back to their noise", {
  set.seed(5)
  noise <- normal_sample(200, 2)
  for (stretch in lapply(c(0, 0.7, 2, 3), new_stretch, 0:2)) {
    drawn <- track_values(bent_fit$track, noise_to_scores(bent_fit, noise, stretch), stretch)
    scores <- track_scores(bent_fit$track, drawn, bent_fit$support, stretch)$points
    expect_lt(max(abs(scores_to_noise(bent_fit, scores, stretch)$noise - noise)), 1e-3)
  }
})

test_that("simulate() has the layout of dppmm()", {
  drawn <- simulate(bent_fit, 3, seed = 1, times = c(1, 1.001))
  expect_named(drawn, c(".id", ".time", "a", "b"))
  expect_equal(drawn$.id, rep(1:3, 2))
  expect_equal(drawn$b[1:3], drawn$b[4:6], tolerance = 0.02)
  expect_identical(drawn, simulate(bent_fit, 3, seed = 1, times = c(1, 1.001)))
  expect_equal(nrow(simulate(bent_fit, 0)), 0)
  dated <- quick_flow(bent, as.Date("2020-01-01") + c(0, 2, 10), steps = 2)
  expect_identical(simulate(dated, 1, times = "2020-01-05")$.time, as.Date("2020-01-05"))
})

test_that("times outside the range need `extrapolate`, and then paths are straight", {
  expect_error(simulate(bent_fit, times = 3), class = "mongeflow_error_time")
  expect_error(predict(bent_fit, c(0, 0), -1), class = "mongeflow_error_time")
  b <- simulate(bent_fit, 1, times = 2:4, extrapolate = TRUE)$b
  expect_equal(b[3] - b[2], b[2] - b[1])
  expect_equal(b[2] - b[1], 4 / 3, tolerance = 0.15)
})

test_that("predict() matches columns by name, keeps incomplete rows, and takes a time for each row", {
  rows <- bent_frame[c(1500, 3, 800), ]
  each <- vapply(1:3, function(i) predict(bent_fit, rows[i, c("b", "a")], rows$day[i]), 1)
  expect_equal(predict(bent_fit, rows), each, tolerance = 1e-5)
  expect_equal(predict(bent_fit)[c(1500, 3, 800)], each, tolerance = 1e-5)
  rows$a[2] <- NA
  expect_equal(predict(bent_fit, rows), replace(each, 2, NA), tolerance = 1e-5)
  expect_length(predict(bent_fit, rows[0, ], 1), 0)
  expect_true(all(diff(predict(bent_fit, cbind(c(0, 1e3, 1e9, 1e200), 0), 1)) < 0))
  expect_error(predict(bent_fit, rows, 0:1), "2 values for 3 rows", class = "mongeflow_error_time")
  expect_error(predict(bent_fit, rows[-1]), "`times` is needed", class = "mongeflow_error_time")
  expect_error(predict(bent_fit, rows, tmes = 1), "tmes", class = "mongeflow_error_argument")
})

test_that("logLik(), nobs(), update() and na.action work as for lm()", {
  expect_equal(as.double(logLik(bent_fit)), sum(predict(bent_fit, bent_frame)))
  expect_equal(nobs(bent_fit), 2100)
  expect_equal(fitted(bent_fit), predict(bent_fit, bent_frame))
  holed <- bent_frame
  holed$a[5] <- NA
  fit <- spline_flow(. ~ day, holed, na.action = na.exclude, control = list(max_steps = 2))
  expect_equal(which(is.na(predict(fit))), 5)
  expect_output(print(fit), "1 observation deleted")
  lean <- update(fit, subset = day < 2, keep_data = FALSE)
  expect_equal(nobs(lean), 1399)
  expect_null(lean$data)
  expect_error(logLik(lean), "keep_data", class = "mongeflow_error")
  expect_output(print(summary(lean)), "1,399")
})

test_that("a seed fixes the fit, whatever the threads or the form of input", {
  expect_same_on_threads(function() simulate(quick_flow(bent, 0:2, steps = 30), 500))
  from_list <- withr::with_seed(1, quick_flow(bent, 0:2, steps = 30))
  from_formula <- withr::with_seed(1, quick_flow(. ~ day, bent_frame, steps = 30))
  refitted <- withr::with_seed(1, fit_spline_flow(from_list$data, NULL, from_list$control))
  expect_identical(from_formula$network, from_list$network)
  expect_identical(refitted$network, from_list$network)
  expect_same_on_paths(function() predict(bent_fit), 1e-4)
})

test_that("the presets have the paper's sizes and schedule", {
  # One coupling in the plane: entry, time shift, two gated blocks, and one spline.
  coupling <- 2 * (2 * 128) + 2 * (2 * 129 * 128 + 2 * 128) + 129 * 23
  shared <- (200 + 3 * 10100 + 101) + (1000 + 501 * 4) + 6
  small <- lapply(bent, head, 40)
  reduced <- spline_flow(small, 0:2, control = "reduced")
  full <- spline_flow(small, 0:2, control = spline_flow_control("full", max_steps = 1))
  expect_length(reduced$network$parameters, shared + 2 * (coupling + 6))
  expect_length(full$network$parameters, shared + 10 * (coupling + 6))
  expect_equal(max(reduced$history$step), 5 * 40 / 10)
  expect_lt(reduced$history$training[10], reduced$history$training[1])
})

test_that("the history is in the data's units, and a budget in seconds stops training", {
  expect_lt(abs(min(bent_fit$history$held_out) + mean(predict(bent_fit))), 0.2)
  timed <- spline_flow(bent, 0:2, control = spline_flow_control("reduced", seconds = 0.05))
  expect_output(print(timed), "limit on time")
})

test_that("divergence and bad settings are classed errors", {
  for (preset in c("default", "reduced")) {
    control <- spline_flow_control(preset, learning_rate = 10, max_steps = 50)
    expect_error(spline_flow(bent, 0:2, control = control), "diverged", class = "mongeflow_error_diverged")
  }
  expect_error(spline_flow_control(width = 0), "`width`", class = "mongeflow_error_argument")
  expect_error(spline_flow(bent, 0:2, control = list(widht = 3)), "`control`", class = "mongeflow_error_argument")
  wide <- list(normal_sample(510, 501), normal_sample(510, 501))
  expect_error(spline_flow(wide, 1:2), "500", class = "mongeflow_error_limit")
})

test_that("a saved fit predicts the same, and a damaged one is an error", {
  expect_identical(predict(unserialize(serialize(bent_fit, NULL))), predict(bent_fit))
  paths <- c(
    list("network", "track", "whitening", "times", "free_columns", "control"),
    lapply(names(bent_fit$network), function(name) c("network", name)),
    lapply(names(bent_fit$track), function(name) c("track", name)),
    list(c("whitening", "axes"), c("whitening", "roots"))
  )
  for (path in paths) {
    for (nonsense in list("text", -1, c(NA, 1e9))) {
      broken <- bent_fit
      broken[[path]] <- nonsense
      expect_error(simulate(broken, 2), class = "mongeflow_error")
    }
  }
  broken <- bent_fit
  broken$network$permutations[1:2] <- 0L
  expect_error(predict(broken), class = "mongeflow_error_damaged")
})

test_that("plots draw without disturbing the random numbers", {
  withr::local_pdf(NULL)
  before <- .Random.seed
  expect_invisible(plot(bent_fit, times = c(0.5, 2), main = "Both"))
  expect_invisible(plot(bent_fit, columns = "b", times = 1))
  expect_invisible(plot(bent_fit, "loss"))
  expect_identical(.Random.seed, before)
  expect_error(plot(bent_fit, columns = "z"), "`columns`", class = "mongeflow_error_argument")
  margin <- flow_density_grid(0, bent_fit, 1)
  expect_lt(max(abs(margin$density - dnorm(margin$axes[[1]]))), 0.08)
})
