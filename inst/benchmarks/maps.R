# ppmm() beside transport's exact assignment and MBC's random-rotation map, on one thread, where the Monge map is known.
#   OPENBLAS_NUM_THREADS=1 Rscript maps.R [peers] [monge] [exact] [cost]
# `error` is the share of the true images' variance that the transported source misses, and `gmmd` is 1000 times the
# generalised squared MMD between the transported source and a fresh sample of the target. A missing peer shows as NA.
#
# `monge` needs the Wasserstein-2 benchmark of Korotin et al. (2021) in the folder monge of MONGEFLOW_DATA: for each d,
# d<d>_train.csv.gz has a column `time` (0 for the source) and the points, and d<d>_test.csv.gz has source points and
# then their images. `exact` adds an exact assignment of the same rows, which takes minutes and runs only when named.
source(file.path(dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))), "common.R"))

solvers <- list(
  mongeflow = function(x, y) fitted(ppmm(x, y)),
  transport = function(x, y) {
    plan <- transport::transport(transport::pp(x), transport::pp(y), p = 2, method = "networkflow")
    y[plan$to[order(plan$from)], ]
  },
  MBC = function(x, y) MBC::MBCn(y, x, x, silent = TRUE)$mhat.c
)

compare <- function(n, d) {
  rotation <- qr.Q(qr(normal_sample(d, d)))
  truth <- function(x) (x %*% rotation + 0.75 * sin(x %*% rotation)^3) %*% (seq(1, 2, length.out = d) * t(rotation))
  x <- normal_sample(n, d)
  y <- truth(normal_sample(n, d))
  fresh <- truth(normal_sample(4000, d))
  rows <- lapply(names(solvers), function(package) {
    moved <- NULL
    taken <- seconds(function() moved <<- solvers[[package]](x, y), package)
    if (is.na(taken)) return(data.frame(n, d, package, seconds = NA, error = NA, gmmd = NA))
    error <- sum((moved - truth(x))^2) / sum(scale(truth(x), scale = FALSE)^2)
    data.frame(n, d, package, seconds = taken, error, gmmd = 1000 * max(mmd2(moved, fresh, sqrt(d) * 2^(-3:1))))
  })
  rows <- do.call(rbind, rows)
  cbind(rows, ratio = rows$seconds / rows$seconds[1])
}

percent_unexplained <- function(moved, truth) 100 * sum((moved - truth)^2) / sum(scale(truth, scale = FALSE)^2)

# An assignment cannot move new points, so both methods get the test points as part of their source.
on_benchmark <- function(d) {
  read <- function(part) {
    path <- file.path(Sys.getenv("MONGEFLOW_DATA"), "monge", sprintf("d%d_%s.csv.gz", d, part))
    unname(as.matrix(utils::read.csv(path)))
  }
  train <- read("train")
  test <- read("test")
  x <- train[train[, 1] == 0, -1]
  y <- train[train[, 1] == 1, -1]
  known <- seq_len(nrow(test))
  error <- function(moved) percent_unexplained(moved[known, ], test[, d + 1:d])
  taken <- system.time(map <- ppmm(x, y))[["elapsed"]]
  result <- data.frame(columns = d, seconds = taken, percent_unexplained = error(predict(map, test[, 1:d])))
  if (!"exact" %in% commandArgs(TRUE)) return(result)
  x[known, ] <- test[, 1:d]
  exact <- system.time(assigned <- solvers$transport(x, y))[["elapsed"]]
  cbind(result, exact_seconds = exact, exact_percent_unexplained = error(assigned), times_faster = exact / taken)
}

# The mean of transport_cost() from a standard normal, over the closed form; and for one law, in standard deviations.
cost_bias <- function(n, d) {
  cost <- function(target) mean(replicate(20, transport_cost(ppmm(normal_sample(n, d), target(normal_sample(n, d))))))
  data.frame(
    rows = n, columns = d, normal = cost(function(z) 1.2 * z + 0.5) / sqrt(0.29 * d),
    lognormal = cost(function(z) exp(z / 2)) / sqrt(d * (1 + exp(1 / 2) - exp(1 / 8))),
    one_law = cost(identity) / sqrt(d)
  )
}

if (wanted("peers")) show("A map between two samples", Map(compare, c(100, 100, 1000, 4000, 4000), c(2, 10, 5, 2, 10)))
if ((wanted("monge") || wanted("exact")) && nzchar(Sys.getenv("MONGEFLOW_DATA"))) {
  show("The Wasserstein-2 benchmark, with 8,000 rows a side", lapply(2^(1:5), on_benchmark))
}
if (wanted("cost")) {
  show("transport_cost() over the true distance", Map(cost_bias, rep(c(200, 2000), each = 3), c(2, 10, 30)))
}
