# The level of the weighted mmd_test(): the percentage of 2,000 runs that reject at 5%, when both samples stand for one
# population. The standard error is 0.5. Needs only mongeflow, and takes about three minutes.
library(mongeflow)
set.seed(1)

# Strata with population `shares` lie `gaps` along the first of two normal columns, and are sampled at `rates`.
stratified <- function(n, rates, fixed, shares = c(0.5, 0.5), gaps = c(0, 2)) {
  stratum <- if (fixed) rep(seq_along(rates), round(n * rates)) else sample(seq_along(rates), n, TRUE, rates)
  list(x = cbind(rnorm(n, gaps[stratum]), rnorm(n)), weights = (shares / rates)[stratum], stratum = stratum)
}

p_value <- function(a, b, ...) mmd_test(a$x, b$x, 99, weights_x = a$weights, weights_y = b$weights, ...)$p.value

designs <- alist(
  "fixed counts" = p_value(stratified(150, c(0.8, 0.2), TRUE), stratified(150, c(0.3, 0.7), TRUE)),
  "random counts" = p_value(stratified(150, c(0.8, 0.2), FALSE), stratified(150, c(0.3, 0.7), FALSE)),
  "fixed counts, strata given" = {
    a <- stratified(150, c(0.8, 0.2), TRUE)
    b <- stratified(150, c(0.5, 0.5), FALSE)
    p_value(a, b, strata = list(a$stratum, b$stratum))
  },
  "fixed counts against a simple sample" = {
    p_value(stratified(150, c(0.8, 0.2), TRUE), stratified(150, c(0.5, 0.5), FALSE))
  },
  "fixed counts against a proportional sample" = {
    p_value(stratified(150, c(0.8, 0.2), TRUE), stratified(150, c(0.5, 0.5), TRUE))
  },
  "importance weights, shift of 1 sd" = {
    x <- rnorm(150, 1)
    p_value(list(x = x, weights = exp(-x)), list(x = rnorm(150)))
  },
  "three groups in 30 clusters" = {
    site <- rep(1:30, each = 5)
    x <- rnorm(30)[site] + rnorm(150)
    mmd_test(x, group = site %% 3, cluster = site, weights = runif(150, 1, 3), permutations = 99)$p.value
  }
)
for (name in names(designs)) {
  cat(sprintf("%-45s %.1f\n", name, 100 * mean(replicate(2000, eval(designs[[name]])) <= 0.05)))
}
