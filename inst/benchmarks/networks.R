# One update (least squares with the gradient penalty, then RMSprop) and one gradient at all particles, beside PyTorch
# on equal threads. Our times are differences between whole fits, in which the network trains as usual; they depend on
# how many of its units are active, since the products skip zeros.
# MONGEFLOW_PYTHON names a Python with torch; without it the peer shows as NA.  Usage: Rscript networks.R [threads]
source(file.path(dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))), "common.R"))
threads <- as.integer(c(commandArgs(TRUE), 1)[1])
options(mongeflow.threads = threads)

python <- Sys.getenv("MONGEFLOW_PYTHON")
peer <- file.path(dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))), "ept_torch.py")

compare <- function(width, units, batch_size, particles, count) {
  target <- matrix(rnorm(2000 * width, 1 / sqrt(width)), ncol = width)
  seconds <- function(particles, steps, updates) {
    control <- ept_control(
      "published", particles, steps,
      updates = updates, batch_size = batch_size, hidden = rep(units, 3)
    )
    fit <- function() ept(target, support = "continuous", control = control, keep_data = FALSE)
    min(replicate(2, system.time(fit())[["elapsed"]]))
  }
  updating <- seconds(particles, 1, count + 1)
  ours <- c(updating - seconds(particles, 1, 1), seconds(particles, count + 1, 1) - updating) / count
  arguments <- c(shQuote(peer), "time", threads, batch_size, particles, width, rep(units, 3), 1)
  torch <- if (nzchar(python)) as.double(system2(python, arguments, stdout = TRUE)) else NA
  data.frame(
    network = paste(c(width, rep(units, 3), 1), collapse = "-"),
    work = c(paste("update, batches of", batch_size), paste("gradient at", particles)),
    mongeflow_ms = 1000 * ours, torch_ms = 1000 * torch, ratio = torch / ours
  )
}

rows <- Map(compare, c(2, 30, 784), c(64, 128, 512), c(1000, 500, 100), c(50000, 10000, 2000), c(100, 80, 30))
show("Milliseconds, beside PyTorch", rows)
