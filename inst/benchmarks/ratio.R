# density_ratio() beside CRAN's densityratio and densratio, on one thread, where the true ratio is known. The error is
# the root mean squared error of the log ratio at new numerator points, and in `ratio_error` that of the ratio at new
# denominator points. Peers' estimates are raised to at least 0.05 before taking logs, which only helps them.
# Run it with a single-threaded BLAS:  OPENBLAS_NUM_THREADS=1 Rscript ratio.R [all]
# Peers that are not installed are left out. `all` adds the peers' slower estimators, and takes hours.
source(file.path(dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))), "common.R"))

normal_sample <- function(n, d) matrix(rnorm(n * d), n, d, dimnames = list(NULL, paste0("x", seq_len(d))))

# Numerators against a standard normal denominator.
shifts <- list(
  mean = list(
    draw = function(n, d) normal_sample(n, d) + 1 / sqrt(d),
    log_ratio = function(x) rowSums(x) / sqrt(ncol(x)) - 0.5
  ),
  scale = list(
    draw = function(n, d) normal_sample(n, d) * exp(-0.5 / sqrt(d)),
    log_ratio = function(x) rowSums(dnorm(x, 0, exp(-0.5 / sqrt(ncol(x))), log = TRUE) - dnorm(x, log = TRUE))
  ),
  mixture = list(
    draw = function(n, d) replace(normal_sample(n, d), seq_len(n), rnorm(n, sample(c(-1, 1), n, TRUE), 0.5)),
    log_ratio = function(x) log((dnorm(x[, 1], -1, 0.5) + dnorm(x[, 1], 1, 0.5)) / 2 / dnorm(x[, 1]))
  )
)

# Each estimator returns the ratio as a function.
from_densityratio <- function(name, ...) {
  function(x, y) {
    fit <- getExportedValue("densityratio", name)(as.data.frame(x), as.data.frame(y), ...)
    function(at) pmax(as.vector(predict(fit, newdata = as.data.frame(at))), 0.05)
  }
}

from_densratio <- function(method) {
  function(x, y) {
    fit <- densratio::densratio(x, y, method, verbose = FALSE)
    function(at) pmax(as.vector(fit$compute_density_ratio(at)), 0.05)
  }
}

estimators <- list(
  mongeflow = function(x, y) {
    fit <- density_ratio(x, y)
    function(at) predict(fit, at)
  },
  "densityratio::ulsif" = from_densityratio("ulsif", progressbar = FALSE),
  "densityratio::kliep" = from_densityratio("kliep", progressbar = FALSE),
  "densityratio::kmm" = from_densityratio("kmm", progressbar = FALSE),
  "densityratio::naive" = from_densityratio("naive"),
  "densratio::uLSIF" = from_densratio("uLSIF"),
  "densratio::KLIEP" = from_densratio("KLIEP")
)
estimators <- estimators[vapply(sub("::.*", "", names(estimators)), requireNamespace, NA, quietly = TRUE)]

compare <- function(shift, n, d, runs, chosen) {
  problem <- shifts[[shift]]
  score <- function(estimator, run) {
    set.seed(run)
    x <- problem$draw(n, d)
    y <- normal_sample(n, d)
    new_x <- problem$draw(2000, d)
    new_y <- normal_sample(2000, d)
    seconds <- system.time(ratio <- suppressWarnings(estimator(x, y)))[["elapsed"]]
    c(
      error = sqrt(mean((log(ratio(new_x)) - problem$log_ratio(new_x))^2)),
      ratio_error = sqrt(mean((ratio(new_y) - exp(problem$log_ratio(new_y)))^2)), seconds = seconds
    )
  }
  scores <- sapply(estimators[names(estimators) %in% chosen], function(estimator) {
    rowMeans(sapply(seq_len(runs), score, estimator = estimator))
  })
  if (ncol(scores) == 1) return(data.frame(shift, n, d, t(scores[, 1])))
  peers <- scores[, -1, drop = FALSE]
  best <- which.min(peers["error", ])
  data.frame(
    shift, n, d, t(scores[, 1]), best_peer = names(best), peer = t(peers[, best]),
    error_share = scores["error", 1] / peers["error", best],
    ratio_error_share = scores["ratio_error", 1] / min(peers["ratio_error", ])
  )
}

quick <- c("mongeflow", "densityratio::ulsif", "densityratio::naive")
chosen <- function(quick) list(if (identical(commandArgs(TRUE), "all")) names(estimators) else quick)
rows <- c(
  Map(compare, rep(names(shifts), each = 2), 5000, c(5, 20), 4, chosen(quick)),
  Map(compare, names(shifts), 200, 1, 20, chosen(c(quick, "densityratio::kmm")))
)
options(width = 160)
show("Errors and seconds, beside the most accurate peer; a share is our error over the best peer's", rows)
