# One small fit of each kind, between them using every part of the saved format. tools/fixture.R saves these.
example_fits <- function() {
  set.seed(1)
  draw <- function(day, n = 150) {
    a <- rnorm(n, c(-day, day), 0.4)
    count <- rpois(n, day)
    data.frame(day = as.Date("2020-01-01") + day, a, b = rt(n, 2), count, total = a + count, rain = pmax(rnorm(n), 0))
  }
  data <- do.call(rbind, lapply(1:3, draw))
  x <- data[1:150, c("a", "b")]
  y <- data[301:450, c("a", "b")]
  data$side <- factor(ifelse(data$b + rnorm(450) > 0, "high", "low"))
  data$moment <- data$day + runif(450)
  clusters <- function(n = 300) data.frame(a = rnorm(n, c(-20, 0, 20)), b = rnorm(n, c(0, 20, -20)))
  skewed <- function(stretch) `colnames<-`(matrix(rlnorm(2000), ncol = 2) %*% stretch, c("a", "b"))
  list(
    ppmm = ppmm(x, y),
    clusters = ppmm(x, clusters()),
    refined = ppmm(skewed(diag(2)), skewed(matrix(c(2, 1, 1, 2), 2))),
    grouped = dppmm(cbind(a, count, side) ~ moment | rain, data, growth = ~ I(b / 100)),
    fit_sde = fit_sde(cbind(a, b) ~ day, data),
    images = ept(array(runif(6400), c(100, 8, 8)), control = ept_control(cycles = 2, hidden = 4, generator_hidden = 4)),
    published = ppmm(x, y, control = ppmm_control("published", bins = 100, tolerance = 0.01)),
    dppmm = dppmm(cbind(a, asinh(b), b = b * rain, count, total, rain) ~ day, data),
    density_ratio = density_ratio(x, data[151:300, c("a", "b")] / 2, control = ratio_control(hidden = 8, folds = 2)),
    ept = ept(y, control = ept_control(particles = 100, steps = 5, hidden = 8)),
    generator = ept(y, latent = 2, control = ept_control(particles = 99, cycles = 2, hidden = 8, generator_hidden = 8)),
    spline_flow = spline_flow(cbind(a, b) ~ day, data, control = spline_flow_control(width = 8, max_steps = 30))
  )
}

# What a user can ask of a fit, each as a function so that one failure does not hide the rest.
questions_for <- function(fit) {
  new <- data.frame(a = c(-1, 0.3, 2), b = c(0.5, -4, 0), count = 0:2, total = c(-1, 1.3, 4), rain = c(0, 1, 0.2))
  new$side <- c("low", "high", "low")
  when <- as.Date("2020-01-03") + 0.5
  c(
    switch(class(fit)[1],
      ppmm = list(
        function() predict(fit, new), function() predict(fit, new, inverse = TRUE, type = "log_jacobian"),
        function() transport_cost(fit), function() fitted(fit)
      ),
      dppmm = list(
        function() simulate(fit, 3, seed = 1, times = when), function() nobs(fit),
        function() predict(fit, new, from = "2020-01-04", times = when, ties = "centre", type = "velocity")
      ),
      fit_sde = list(
        function() simulate(fit, 3, seed = 1, times = when), function() predict(fit, new, type = "drift")
      ),
      ept_images = list(function() simulate(fit, 3, seed = 1), function() nobs(fit)),
      density_ratio = list(function() predict(fit, new, type = "gradient"), function() importance_weights(fit)),
      ept = list(function() simulate(fit, 3, seed = 1), function() fitted(fit)),
      spline_flow = list(
        function() simulate(fit, 3, seed = 1, times = when), function() predict(fit, new, times = when)
      )
    ),
    function() length(utils::capture.output(print(fit), print(summary(fit)))) > 0
  )
}

answers_of <- function(fit) lapply(questions_for(fit), function(question) withr::with_seed(1, question()))
