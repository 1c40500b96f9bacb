# Builds the plot on a null device, and expects silence and the same random number stream. -> the plot's data
drawn_data <- function(object, ...) {
  force(object)
  withr::local_pdf(NULL)
  before <- get(".Random.seed", globalenv())
  plot <- ggplot2::autoplot(object, ...)
  testthat::expect_silent(ggplot2::ggplotGrob(plot))
  testthat::expect_identical(get(".Random.seed", globalenv()), before)
  plot$data
}

test_that("fits become ggplots that hold what they draw", {
  skip_if_not_installed("ggplot2")
  set.seed(1)
  data <- drifting_frame(200)
  fit <- dppmm(cbind(a, b) ~ I(as.Date("2020-01-01") + day), data)
  medians <- subset(drawn_data(fit), variable == "a" & level == "0.5")
  expect_lt(max(abs(medians$value - as.double(medians$time - as.Date("2020-01-01")))), 0.4)
  expect_equal(as.vector(table(drawn_data(fit, "snapshots")$sample)), c(600, 600))
  expect_gt(mean(with(drawn_data(fit, "velocity"), xend > x)), 0.9)
  expect_length(unique(drawn_data(fit, "paths", paths = 7)$path), 7)
  for (type in c("fan", "snapshots", "paths", "velocity")) drawn_data(fit, type, "a", "2020-01-05", extrapolate = TRUE)
  map <- drawn_data(ppmm(data[1:200, 2:3], data[401:600, 2:3]))
  expect_equal(as.vector(tapply(map$x, map$sample, mean)), c(0, 2, 2), tolerance = 0.2)
  ratio <- drawn_data(density_ratio(data$a[1:200], data$a[201:400]))
  expect_gt(diff(tapply(ratio$x, ratio$sample, mean)[c("Denominator", "Numerator")]), 0)
  expect_error(ggplot2::autoplot(fit, colums = 1), "colums", class = "mongeflow_error_argument")
})

test_that("findings become ggplots, alone and stacked", {
  skip_if_not_installed("ggplot2")
  set.seed(1)
  cells <- branching_cells(80, 2, 0:2)
  fit <- dppmm(cbind(a, b) ~ day, cells)
  moves <- transitions(fit, ~type)
  speeds <- transport_speed(fit)
  findings <- list(
    moves, speeds, transport_drivers(fit), transport_drivers(fit, fate = "glia"), leave_time_out(fit),
    confint(moves, replicates = 3), confint(fit, probs = c(0.1, 0.9), replicates = 3), novelty(fit, cells[1:5, ])
  )
  for (finding in findings) {
    expect_gt(nrow(drawn_data(rbind(one = finding, other = finding))), nrow(drawn_data(finding)))
  }
  expect_identical(drawn_data(speeds)$speed, speeds$speed)
  probabilities <- fates(fit, ~type)
  expect_equal(drawn_data(probabilities)$probability, as.vector(probabilities))
})
