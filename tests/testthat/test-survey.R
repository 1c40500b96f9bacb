skip_if_not_installed("survey")

api <- new.env()
utils::data("api", package = "survey", envir = api)

# The standard error of a mean, by resampling alone.
resampled_error <- function(design, rows = TRUE) {
  weights <- stats::weights(design, "sampling")
  rows <- which(unlist(weights) > 0 & rows)
  plan <- resampling_plan(list(points = list(cbind(rows)), rows = list(rows), design = sampling_design(design)))
  mean_by <- function(factors) weighted.mean(design$variables$api00[rows], unlist(weights)[rows] * factors)
  change <- function(drawn) (mean_by(drawn$factors[[1]]) - mean_by(1)) / drawn$damping
  sd(replicate(600, change(draw_factors(plan))))
}

test_that("resampling gives survey's standard errors for every kind of design", {
  set.seed(1)
  stratified <- survey::svydesign(~1, strata = ~stype, weights = ~pw, fpc = ~fpc, data = api$apistrat)
  clustered <- survey::svydesign(~dnum, weights = ~pw, fpc = ~fpc, data = api$apiclus1)
  wide <- data.frame(sch.wide = c("No", "Yes"), Freq = c(1072, 5122))
  types <- data.frame(stype = c("E", "H", "M"), Freq = c(4421, 755, 1018))
  designs <- list(
    stratified, clustered, subset(clustered, dnum > 200),
    survey::svydesign(~ dnum + snum, fpc = ~ fpc1 + fpc2, data = api$apiclus2),
    survey::svydesign(~ dnum + snum, fpc = ~ I(0 * fpc1 + 41) + fpc2, data = api$apiclus2),
    survey::svydesign(~1, fpc = ~ I(0 * fpc + 250), data = api$apisrs),
    survey::postStratify(stratified, ~sch.wide, wide),
    survey::rake(stratified, list(~stype, ~sch.wide), list(types, wide)),
    survey::calibrate(stratified, ~api99, c(6194, 3914069)),
    survey::as.svrepdesign(clustered), survey::as.svrepdesign(stratified, "bootstrap", replicates = 100)
  )
  for (design in designs) {
    expect_equal(resampled_error(design) / c(survey::SE(survey::svymean(~api00, design))), 1, tolerance = 0.17)
  }
  high <- survey::svymean(~api00, subset(stratified, awards == "No"))
  expect_equal(resampled_error(stratified, api$apistrat$awards == "No") / c(survey::SE(high)), 1, tolerance = 0.12)
})

test_that("intervals at a snapshot agree with svymean()", {
  set.seed(1)
  design <- survey::svydesign(~dnum, weights = ~pw, fpc = ~fpc, data = api$apiclus1)
  fit <- dppmm(api00 ~ as.numeric(awards), design = design)
  found <- suppressWarnings(confint(fit, times = 2, replicates = 60, nsim = 4000))
  peer <- survey::svymean(~api00, subset(design, awards == "Yes"))
  expect_lt(abs(found$estimate - coef(peer)), 0.2 * survey::SE(peer))
  expect_equal(attr(found, "std_error") / c(survey::SE(peer)), 1, tolerance = 0.3)
  expect_error(confint(fit, cluster = ~dnum), "design", class = "mongeflow_error_argument")
})
