# One round spot an image, at a random place. In colour it is red or blue, and never green.
spot_images <- function(count, height = 8, width = 8, colour = FALSE) {
  bump <- function(side) exp(-outer(runif(count, 2, side - 1), seq_len(side), "-")^2 / 3)
  spots <- array(bump(height), c(count, height, width)) * as.vector(bump(width)[, rep(seq_len(width), each = height)])
  red <- runif(count) < 0.5
  if (colour) array(c(spots * red, 0 * spots, spots * !red), c(dim(spots), 3)) else spots
}

quick_images <- function(images, ..., cycles = 3, settings = list()) {
  quick <- list(cycles = cycles, hidden = c(16, 32), generator_hidden = c(16, 32))
  ept(images, ..., control = utils::modifyList(quick, settings))
}

test_that("a generator learns the places, sizes and colours of spots, which an untrained one does not", {
  set.seed(1)
  images <- spot_images(2000, 8, 13, colour = TRUE)
  facts <- function(x) {
    light <- apply(x, c(1, 4), sum)
    columns <- apply(x, c(1, 3), sum)
    c(
      light = mean(rowSums(light)), purity = mean(pmax(light[, 1], light[, 3]) / rowSums(light)),
      red = mean(light[, 1] > light[, 3]), spread = sd(columns %*% 1:13 / rowSums(columns))
    )
  }
  flow <- quick_images(images, latent = 4, cycles = 1200)
  drawn <- facts(simulate(flow, 500))
  # A second of training leaves the spots a little smeared: over five seeds, the worst fact was out by 13 to 19%.
  expect_lt(max(abs(drawn / facts(images) - 1)), 0.4)
  expect_gt(drawn[["purity"]], 0.78)
  expect_lt(tail(flow$history$distance, 1), flow$history$distance[1] / 10)
  expect_lt(facts(simulate(quick_images(images, settings = list(learning_rate = 1e-30)), 100))[["purity"]], 0.5)
})

test_that("weights choose the images that are learnt", {
  set.seed(2)
  images <- spot_images(400, colour = TRUE)
  red <- rowSums(images[, , , 1]) > 0
  drawn <- simulate(quick_images(images, weights_target = red, cycles = 300), 200)
  expect_gt(sum(drawn[, , , 1]), 10 * sum(drawn[, , , 3]))
})

test_that("draws have the form of the images, whatever their size and values", {
  set.seed(3)
  bytes <- round(255 * spot_images(100, 9, 8, colour = TRUE))
  dimnames(bytes) <- list(NULL, NULL, NULL, c("r", "g", "b"))
  kinds <- list(
    spot_images(100), spot_images(100, 64, 11), array(spot_images(100), c(100, 8, 8, 1)), bytes,
    `storage.mode<-`(bytes, "integer"), `storage.mode<-`(bytes, "raw"), spot_images(100) > 0.5, 2 * spot_images(100) - 1
  )
  for (images in kinds) {
    drawn <- simulate(quick_images(images, cycles = 1), 5)
    expect_equal(dim(drawn), c(5, dim(images)[-1]))
    expect_identical(typeof(drawn), typeof(images))
    expect_identical(dimnames(drawn), dimnames(images))
    values <- as.double(drawn)
    expect_true(min(values) >= min(as.double(images)) && max(values) <= max(as.double(images)))
    expect_equal(all(values == round(values)), all(as.double(images) == round(as.double(images))))
  }
  flow <- quick_images(bytes, latent = 5)
  expect_equal(dim(simulate(flow, 0)), c(0, 9, 8, 3))
  latent <- normal_sample(20, 5)
  expect_equal(predict(flow, latent[19, ]), predict(flow, latent)[19, , , , drop = FALSE])
})

test_that("values of 0 to 255 give the draws of 0 to 1, and images come back from the networks' layout", {
  set.seed(4)
  bytes <- round(255 * spot_images(100, 8, 10, colour = TRUE))
  draws <- lapply(list(bytes, bytes / 255), function(images) withr::with_seed(1, simulate(quick_images(images), 4)))
  expect_lt(max(abs(draws[[1]] - 255 * draws[[2]])), 0.6)
  images <- read_images(bytes, c(0, 1, rep(0, 98)))
  back <- restore_images(as_shades(sample_packed(pack_images(images, images$form), 1), images$form$size), images$form)
  expect_equal(back, bytes[2, , , , drop = FALSE])
})

test_that("a seed fixes the generator on any number of threads", {
  expect_same_on_threads(function() quick_images(spot_images(100, 16, 16)))
})

test_that("update() trains on, from the images of the call or from others", {
  set.seed(5)
  images <- spot_images(200)
  flow <- ept(images, control = ept_control(cycles = 40, hidden = 16, generator_hidden = 16))
  more <- update(unserialize(serialize(flow, NULL)), cycles = 200)
  expect_equal(summary(more)$cycles, 240)
  expect_equal(more$history[seq_len(nrow(flow$history)), ], flow$history)
  expect_lt(tail(more$history$distance, 1), tail(flow$history$distance, 1) / 2)
  expect_equal(nobs(update(flow, spot_images(150), cycles = 1)), 150)
  expect_error(update(flow, 255 * images), "values from")
  expect_error(update(flow, spot_images(100, 9)), "9 x 8")
  rm(images)
  expect_error(update(flow), "cannot be found")
})

test_that("a time budget or an interrupt ends training with a fit that works", {
  set.seed(6)
  images <- spot_images(100)
  expect_output(print(quick_images(images, cycles = 1e6, settings = list(seconds = 1e-3))), "time was up")
  stage <- run_stage
  withr::defer(assignInNamespace("run_stage", stage, "mongeflow"))
  assignInNamespace("run_stage", ns = "mongeflow", function(fit, ...) {
    if (cycles_run(fit) >= 32) signalCondition(structure(list(), class = c("interrupt", "condition")))
    stage(fit, ...)
  })
  expect_warning(flow <- quick_images(images, cycles = 1000), class = "mongeflow_warning_interrupted")
  expect_equal(flow$kept_cycle, 32)
  expect_identical(flow$generator, flow$state$average)
})

test_that("a generator that turns worse is not kept, and divergence is reported", {
  set.seed(7)
  images <- spot_images(200)
  flow <- quick_images(images, cycles = 300)
  spoilt <- flow
  spoilt$state$average <- random_network(flow$widths$generator, 1)
  spoilt <- update(spoilt, images, cycles = 1)
  expect_identical(spoilt$generator, flow$generator)
  expect_output(print(spoilt), "later ones were worse")
  expect_error(quick_images(images, settings = list(learning_rate = 1e6)), class = "mongeflow_error_diverged")
})

test_that("swapped axes, and arrays past the limits, are refused with the cause", {
  images <- spot_images(100, 8, 9, colour = TRUE)
  expect_error(ept(aperm(images, c(1, 4, 2, 3))), "aperm(target, c(1, 3, 4, 2))", fixed = TRUE)
  expect_error(ept(aperm(images, c(2, 3, 4, 1))), "aperm(target, c(4, 1, 2, 3))", fixed = TRUE)
  expect_error(ept(aperm(images[, , , 1], c(2, 3, 1))), "aperm(target, c(3, 1, 2))", fixed = TRUE)
  expect_error(ept(images[1:99, , , ]), "at least 100 images")
  expect_error(ept(images[, 1:7, , ]), "sides of 8 to 64")
  expect_error(ept(array(0, c(100, 65, 65))), class = "mongeflow_error_limit")
  expect_error(check_image_axes(c(1e5, 64, 64, 3)), "sample of the images")
  expect_error(ept(replace(images, 107, NA)), "NA in image 7")
  expect_error(ept(0 * images), "every pixel is the same")
  expect_error(ept(array("a", c(100, 8, 8))), "array of numbers")
  expect_error(ept(images, images), "`source` has no use")
  expect_error(ept(images, weights_target = 1:3), "3 values")
  expect_error(ept(faithful, control = ept_control(seconds = 1)), "images only")
})

test_that("a fit is small, can be plotted, and is refused when damaged", {
  set.seed(8)
  flow <- quick_images(spot_images(100, colour = TRUE), cycles = 40)
  expect_output(print(summary(flow)), "100 images of 8 x 8 x 3.*distance")
  withr::local_pdf(NULL)
  for (type in c("draws", "frames", "history")) expect_invisible(plot(flow, type, main = type))
  wider <- flow$widths
  wider$generator[2, 3] <- 7L
  damage <- list(generator = 1L, widths = wider, widths = 1, latent = 3L, form = list(size = 1L), ending = "x")
  for (k in seq_along(damage)) {
    expect_error(simulate(replace(flow, names(damage)[k], damage[k])), class = "mongeflow_error_damaged")
  }
  # The largest default generator, with its average and the copy that is kept.
  size <- c(64L, 64L, 4L)
  expect_lt(3 * 4 * parameter_count(generator_widths(size, image_channels(size), image_latent)), 5e6)
})

test_that("a generator has tidy summaries and a ggplot", {
  skip_if_not_installed("generics")
  skip_if_not_installed("ggplot2")
  flow <- withr::with_seed(9, quick_images(spot_images(100)))
  expect_equal(generics::glance(flow), data.frame(nobs = 100, cycles = 3, distance = generics::tidy(flow)$distance))
  expect_equal(ggplot2::autoplot(flow, grid = c(2, 4))$theme$aspect.ratio, 0.5)
})
