# How the verdict of summary() agrees with a random forest from the package ranger, how often it raises a false alarm,
# and how long it takes.
# Usage: Rscript verdict.R [faults] [alarms] [timing]
# Needs ranger. RUNS sets the number of fits for each rate of false alarms.
source(file.path(dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))), "common.R"))

ranger_auc <- function(data, draws) {
  real <- rep(c(TRUE, FALSE), c(nrow(data), nrow(draws)))
  forest <- ranger::ranger(
    x = rbind(data, draws), y = factor(real), num.trees = 200, probability = TRUE, min.node.size = 20, num.threads = 1
  )
  (mean(rank(forest$predictions[, 2])[real]) - (sum(real) + 1) / 2) / sum(!real)
}

# Each changes a normal sample in a way that grows with `size`, from 0 to 1.
faults <- list(
  shift = function(x, size) x + size / sqrt(ncol(x)),
  spread = function(x, size) x * (1 + size / sqrt(ncol(x))),
  correlation = function(x, size) cbind(x[, 1] * size + x[, 2] * sqrt(1 - size^2), x[, -1]),
  point_mass = function(x, size) replace(x, seq_len(0.5 * size * nrow(x)), 0.3),
  tails = function(x, size) x / sqrt(stats::rchisq(length(x), 1 / size) * size),
  signs = function(x, size) {
    flipped <- stats::runif(nrow(x)) < size & x[, 1] * x[, 2] < 0
    cbind(x[, 1] * (1 - 2 * flipped), x[, -1])
  },
  stripes = function(x, size) cbind(x[, 1] - size * sin(8 * x[, 1]) / 6, x[, -1])
)

# The data of a fit to normal samples are swapped for faulty ones, which its draws should then not match.
if (wanted("faults")) {
  cases <- expand.grid(
    fault = names(faults), size = c(0.45, 0.65, 0.85), shape = c("100 2", "300 10", "1000 3", "2000 20"),
    stringsAsFactors = FALSE
  )
  found <- do.call(rbind, Map(function(fault, size, shape) {
    shape <- scan(text = shape, quiet = TRUE)
    fit <- dppmm(replicate(2, normal_sample(shape[1], shape[2]), FALSE), 1:2)
    fit$data$points[[2]][] <- faults[[fault]](fit$data$points[[2]], size)
    verdict <- summary(fit)$verdict
    peer <- ranger_auc(fit$data$points[[2]], as.matrix(simulate(fit, shape[1], times = 2)[-(1:2)]))
    data.frame(ranger = peer, ours = verdict$auc[2], marked = !verdict$within_noise[2])
  }, cases$fault, cases$size, cases$shape))
  band <- cut(found$ranger, c(0, 0.55, 0.6, 0.65, 0.75, 1))
  show("Faults by ranger's AUC", list(data.frame(cases = c(table(band)), aggregate(found, list(band = band), mean))))
  show("Not marked, with ranger's AUC over 0.62", list(cbind(cases, found)[found$ranger > 0.62 & !found$marked, ]))
}

if (wanted("alarms")) {
  runs <- as.integer(Sys.getenv("RUNS", "30"))
  alarms <- function(snapshots, rows, columns, law) {
    draw <- switch(law, normal = stats::rnorm, lognormal = stats::rlnorm, counts = function(n) stats::rpois(n, 2))
    fits <- function() dppmm(replicate(snapshots, matrix(draw(rows * columns), rows), FALSE), seq_len(snapshots))
    data.frame(snapshots, rows, columns, law, runs, alarms = sum(!replicate(runs, summary(fits())$verdict$matches)))
  }
  show("False alarms", list(
    alarms(3, 30, 2, "normal"), alarms(3, 1000, 3, "lognormal"), alarms(5, 300, 3, "counts"),
    alarms(3, 300, 20, "normal"), alarms(50, 100, 2, "normal")
  ))
}

if (wanted("timing")) {
  timing <- function(snapshots, rows, columns) {
    samples <- replicate(snapshots, normal_sample(rows, columns), FALSE)
    fit <- NULL
    fitting <- seconds(function() fit <<- dppmm(samples, seq_len(snapshots)))
    data.frame(snapshots, rows, columns, fit = fitting, summary = seconds(function() summary(fit)))
  }
  show("Seconds", list(timing(5, 500, 2), timing(3, 2e5, 10), timing(21, 2000, 30), timing(100, 500, 5)))
}
