# The margins stage. A margin is list(scores, values, slope): a smooth increasing curve between normal scores and one
# column's values, with fitted tails (src/transform/margin.h). A sample has a list of them, one a column.

# `bounds` has a column of lower and upper bounds for each of `columns`, which the tails stay within.
fit_margins <- function(points, weights = NULL, columns = seq_len(ncol(points)), bounds = c(-Inf, Inf)) {
  .Call(C_fit_margins, points, weights, as.integer(columns), rep_len(bounds, 2L * length(columns)), thread_count())
}

run_margins <- function(points, margins, to_scores, jacobian = FALSE) {
  .Call(C_run_margins, points, margins, list(to_scores = to_scores, jacobian = jacobian, threads = thread_count()))
}

to_scores <- function(points, margins) run_margins(points, margins, TRUE)$points

from_scores <- function(scores, margins) run_margins(scores, margins, FALSE)$points

# Of to_scores(), for each row.
scores_log_jacobian <- function(points, margins) -run_margins(points, margins, TRUE, jacobian = TRUE)$log_slopes

# The margin of a normal distribution: a change of units.
normal_margin <- function(centre = 0, scale = 1) list(scores = 0, values = as.double(centre), slope = as.double(scale))
