# dppmm() on the paper's seven simulated systems: speed, accuracy, threads, scaling and size.
#   OPENBLAS_NUM_THREADS=1 Rscript transport.R [peer] [threads] [blas] [scaling]
#
# For `blas`, MONGEFLOW_OTHER_BLAS names the folders of another libblas.so.3 and liblapack.so.3, separated by a colon.
# To time the authors' code in the same run, set MONGEFLOW_PEER as systems.R says.
here <- dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE)))
for (file in c("common.R", "systems.R")) source(file.path(here, file))

against_peer <- function(system, d, bins) {
  problem <- problem_of(system, d)
  peer <- run_peer(problem, bins)
  score <- function(fit) gmmd(as_matrices(simulate(fit, 10000), ".time"), problem$truth)
  fit <- dppmm(problem$train, times, keep_data = FALSE)
  fit_seconds <- seconds(function() dppmm(problem$train, times), budget = 2)
  draw_seconds <- seconds(function() simulate(fit, 2000, times = seq(0, 1, 0.05)))
  control <- ppmm_control("published", bins = bins)
  published_seconds <- system.time(published <- dppmm(problem$train, times, control = control))[["elapsed"]]
  each <- published_seconds / sum(summary(published)$maps$steps)
  data.frame(
    system, d,
    fit = fit_seconds, peer_fit = peer[["fit"]], fit_ratio = peer[["fit"]] / fit_seconds,
    draw = draw_seconds, draw_ratio = peer[["draw"]] / draw_seconds, gmmd = score(fit), peer_gmmd = peer[["gmmd"]],
    published_gmmd = score(published), iteration_ratio = peer[["fit"]] / peer[["iterations"]] / each,
    saved_mb = length(serialize(fit, NULL)) / 1e6
  )
}

on_two_threads <- function(system, d) {
  train <- problem_of(system, d)$train
  on <- function(threads) {
    old <- options(mongeflow.threads = threads)
    on.exit(options(old))
    seconds(function() {
      set.seed(1)
      dppmm(train, times)
    }, budget = 3)
  }
  result <- data.frame(system, d, one = on(1), two = on(2))
  cbind(result, ratio = result$one / result$two)
}

# A skewed, curved law that drifts: no simulation is needed to draw a million rows.
bent <- function(n, stage, d = 10) {
  x <- normal_sample(n, d)
  x[, 2] <- x[, 2] + stage * x[, 1]^2 / 2
  x[, 3] <- x[, 3] + 2 * stage * sign(x[, 4])
  x + stage
}

at_size <- function(rows, snapshots) {
  stages <- seq(0, 1, length.out = snapshots)
  train <- lapply(stages, function(stage) {
    if (rows > 1e5) gc()
    bent(rows, stage)
  })
  taken <- seconds(function() dppmm(train, stages), budget = 1.5)
  data.frame(rows, snapshots, seconds = taken, data_mb = 80 * rows * snapshots / 2^20, peak_mb = peak_megabytes())
}

# The same fit in two new processes, the second of which finds the other libraries first.
on_other_blas <- function(system, d) {
  file <- tempfile()
  saveRDS(problem_of(system, d)$train, file, compress = FALSE)
  code <- bquote({
    options(mongeflow.threads = 1)
    train <- readRDS(.(file))
    set.seed(1)
    taken <- replicate(5, system.time(mongeflow::dppmm(train, .(times)))[["elapsed"]])
    cat(basename(dirname(La_library())), stats::median(taken))
  })
  script <- tempfile()
  writeLines(deparse(code), script)
  paths <- paste0(c("", paste0(Sys.getenv("MONGEFLOW_OTHER_BLAS"), ":")), Sys.getenv("LD_LIBRARY_PATH"))
  runs <- vapply(paths, function(path) system2("Rscript", script, TRUE, env = paste0("R_LD_LIBRARY_PATH=", path)), "")
  cbind(system, d, utils::read.table(text = runs, col.names = c("libraries", "seconds")))
}

if (wanted("scaling")) {
  sizes <- Map(at_size, c(1e3, 1e4, 1e4, 1e5, 1e6), c(11, 11, 110, 11, 11))
  show("Ten columns, by size. The peak is the process's so far.", sizes)
}
if (wanted("peer")) {
  results <- do.call(Map, c(against_peer, systems))
  show("One thread, beside the authors' code", results)
  ratios <- do.call(rbind, results)[c("fit_ratio", "draw_ratio")]
  show("Geometric means", list(as.data.frame(t(exp(colMeans(log(ratios)))))))
}
if (wanted("threads")) show("Two threads", Map(on_two_threads, c("ornstein_uhlenbeck", "lorenz_96"), 30))
if (wanted("blas")) show("By BLAS and LAPACK", Map(on_other_blas, c("ornstein_uhlenbeck", "lorenz_96"), 30))
