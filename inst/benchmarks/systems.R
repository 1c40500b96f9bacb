# The paper's seven simulated systems, for transport.R and dynamics.R.
#
# To time the authors' code in the same run, set MONGEFLOW_PEER to a command that takes
#   <input> <snapshots> <rows> <columns> <bins> <seed> <output>
# where <input> holds the snapshots as doubles, each in column-major order. It fits them on one thread (tolerance 1e-5,
# Scott's bandwidth), draws 2,000 paths at 21 times, writes the draws at the snapshots to <output> in the same layout,
# and prints the seconds to fit, the seconds to draw and the number of iterations.

systems <- data.frame(
  system = rep(c("van_der_pol", "ornstein_uhlenbeck", "lorenz_96"), c(1, 3, 3)),
  d = c(2, 3, 10, 30, 4, 10, 30), bins = c(500, 2000, 2000, 2000, 500, 500, 500)
)
times <- seq(0, 1, 0.1)

as_matrices <- function(long, time) {
  unname(lapply(split(long[setdiff(names(long), c(".id", time))], long[[time]]), function(x) unname(as.matrix(x))))
}

# Training snapshots and an independent truth, with each column's training range mapped to [-1, 1].
problem_of <- function(system, d, n = 10000) {
  draw <- function(n) as_matrices(simulate_sde(system, n, dimension = d, method = "euler", steps = 100), "time")
  train <- draw(n)
  limits <- apply(do.call(rbind, train), 2, range)
  rescale <- function(x) t(2 * (t(x) - limits[1, ]) / (limits[2, ] - limits[1, ]) - 1)
  list(train = lapply(train, rescale), truth = lapply(draw(n), rescale))
}

# 1000 times the paper's generalised squared MMD, averaged over the snapshots. Being untimed, it takes two threads.
gmmd <- function(drawn, truth) {
  old <- options(mongeflow.threads = 2)
  on.exit(options(old))
  1000 * mean(mapply(function(x, y) max(mmd2(x, y, 10^seq(-2, 2, length.out = 15))), drawn, truth))
}

run_peer <- function(problem, bins) {
  if (!nzchar(Sys.getenv("MONGEFLOW_PEER"))) return(c(fit = NA, draw = NA, iterations = NA, gmmd = NA))
  files <- tempfile(c("input", "output"))
  on.exit(unlink(files))
  writeBin(unlist(problem$train), files[1])
  size <- dim(problem$train[[1]])
  printed <- system(
    paste(Sys.getenv("MONGEFLOW_PEER"), files[1], 11, size[1], size[2], bins, 1, files[2]), intern = TRUE
  )
  drawn <- array(readBin(files[2], "double", 11 * 2000 * size[2]), c(2000, size[2], 11))
  figures <- c(scan(text = printed[length(printed)], quiet = TRUE), gmmd(asplit(drawn, 3), problem$truth))
  stats::setNames(figures, c("fit", "draw", "iterations", "gmmd"))
}
