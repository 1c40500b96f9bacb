# Normal snapshots whose first column moves at unit speed.
drifting_frame <- function(n = 300, times = 0:2) {
  day <- rep(times, each = n)
  data.frame(day = day, a = rnorm(length(day), day), b = rnorm(length(day)))
}

# Draws on a null device, and expects silence, the same par() and the same random number stream afterwards.
expect_tidy_plot <- function(x, ...) {
  force(x)
  withr::local_pdf(NULL)
  settings <- c("mfrow", "mar", "oma", "cex", "mgp", "tcl", "xpd")
  before <- list(graphics::par(settings), get(".Random.seed", globalenv()))
  testthat::expect_no_warning(shown <- withVisible(plot(x, ...)))
  testthat::expect_identical(list(graphics::par(settings), get(".Random.seed", globalenv())), before)
  testthat::expect_false(shown$visible)
  invisible(graphics::par("usr"))
}

# Cells that fall into one of two valleys of their first column; the others are noise.
branch_step <- function(x, time) {
  for (step in seq_len(20 * time)) {
    x <- x + cbind(x[, 1] - x[, 1]^3, -x[, -1]) / 20 + 0.3 * sqrt(1 / 20) * rnorm(length(x))
  }
  x
}

branching_cells <- function(n = 500, columns = 4, times = 0:3) {
  x <- do.call(rbind, lapply(times, function(time) branch_step(matrix(rnorm(n * columns, sd = 0.5), n), time)))
  dimnames(x) <- list(paste0("cell", seq_len(nrow(x))), letters[seq_len(columns)])
  data.frame(x, day = rep(times, each = n), type = ifelse(x[, 1] > 0, "neuron", "glia"))
}

# Twelve donors in each of two arms, each with a lasting offset. Only the treated move, by 2 a day in `a`.
trial_frame <- function(n = 240, times = 0:1) {
  frame <- data.frame(day = rep(times, each = 2 * n), arm = c("control", "treated"), donor = 1:24)
  shift <- 2 * frame$day * (frame$arm == "treated")
  cbind(frame, a = rnorm(shift, shift), b = rnorm(shift) + rnorm(24)[frame$donor])
}
