# Supports of formats 1 and 2. Their ties were spread by formulas, which are tabulated here as margins.

# Knots at these shares of each cell's rows, the middle among them, so that `ties = "centre"` gives what it gave.
cell_shares <- c(0, 0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98, 1)

# The knots of a cell between two scores. `place` gives the value at a share of its rows.
cell_knots <- function(low, high, place) {
  inner <- stats::qnorm(stats::pnorm(low) + cell_shares * (stats::pnorm(high) - stats::pnorm(low)))
  cbind(c(low, inner[-c(1L, length(inner))], high), place(clamp(cell_shares, c(1e-15, 1 - 1e-15))))
}

knots_margin <- function(knots, slope) {
  knots <- knots[c(TRUE, diff(knots[, 2L]) > 1e-9 * diff(range(knots[, 2L]))), , drop = FALSE]
  list(scores = knots[, 1L], values = knots[, 2L], slope = slope)
}

# A few values, each with a slice of a normal curve. Values that no cell held keep their place.
old_cells_margin <- function(cells) {
  lows <- pmax(stats::qnorm(cells$below), -far_score)
  highs <- pmin(stats::qnorm(pmin(cells$below + cells$shares, 1)), far_score)
  lows <- lows + 1e-8 * c(FALSE, diff(cells$values) > 1.01 * (cells$widths[-1L] + cells$widths[-length(lows)]) / 2)
  knots <- lapply(seq_along(lows), function(k) {
    cell_knots(lows[k], highs[k], function(shares) {
      scores <- clamp(stats::qnorm(pmin(cells$below[k] + cells$shares[k] * shares, 1)), c(-far_score, far_score))
      cells$starts[k] + cells$slopes[k] * (scores - cells$cuts[k])
    })
  })
  knots_margin(do.call(rbind, knots), 1e9 * max(cells$widths))
}

# How far beyond a bound each share of the rows on it was spread.
old_depth <- function(edge, shares) {
  outside <- if ("share" %in% names(edge)) 1 - edge[["share"]] else 0.5
  0.8 * edge[["heap"]] * (stats::qnorm(outside + (1 - outside) * shares) - stats::qnorm(outside))
}

# Point masses at the bounds take the tails. The range between them has scores so near 0 that it is spread evenly.
old_bounds_margin <- function(rule, scale) {
  step <- c(rule$step, 0)[1L]
  sides <- Filter(function(side) rule[[side]][["heap"]] > 0, c("lower", "upper"))
  near <- 0.005 * (length(sides) - 1L)
  knots <- lapply(sides, function(side) {
    edge <- rule[[side]]
    sign <- if (side == "lower") -1 else 1
    place <- sign * place_values(sign * edge[["bound"]], upgrade_rule(rule))
    width <- step + sum(rule$gaps[rule$atoms == sign * edge[["bound"]]])
    outwards <- cell_knots(near, far_score, function(shares) place + width * (shares - 0.5) + old_depth(edge, shares))
    if (side == "lower") -outwards[rev(seq_len(nrow(outwards))), ] else outwards
  })
  knots_margin(do.call(rbind, knots), 1e3 * (scale + step))
}

upgrade_rule <- function(rule) {
  if (is.null(rule)) return(NULL)
  edge <- function(old) c(bound = old[["bound"]], depth = old_depth(old, 0.5), ramp = old[["ramp"]])
  kept <- rule[intersect(c("step", "origin", "levels", "spread", "gaps"), names(rule))]
  kept$masses <- rule$atoms
  narrow_bounds(c(kept, list(lower = edge(rule$lower), upper = edge(rule$upper), declared = TRUE)))
}

# Old bounds and constants bound new rows too, as declared ones do now. With the sample's `points`, ties again lean on
# the other columns.
upgrade_facts <- function(facts, support, points = NULL) {
  old <- facts$rules
  facts$rules <- lapply(old, upgrade_rule)
  facts$rules[!is.na(facts$constants) & lengths(old) == 0L] <- list(c(plain_rule, declared = TRUE))
  if (!is.null(facts$relations)) facts$relations$rounding <- double(length(facts$relations$columns))
  celled <- Filter(function(j) !is.null(old[[j]]$cells), support$free)
  bounded <- Filter(function(j) isTRUE(old[[j]]$lower[["heap"]] + old[[j]]$upper[["heap"]] > 0), support$free)
  ties <- list(columns = celled, margins = lapply(old[celled], function(rule) old_cells_margin(rule$cells)))
  if (is.matrix(points) && length(celled) > 0L && isTRUE(support$redeals)) {
    loose <- Filter(function(j) !rule_spreads(facts$rules[[j]]), support$free)
    ties <- learn_ties(points, NULL, facts$rules, c(celled, loose), c(ties$margins, fit_margins(points, NULL, loose)))
  }
  margins <- lapply(bounded, function(j) old_bounds_margin(old[[j]], support$jitter[j] / jitter_share))
  if (!is.null(ties$precision)) {
    leaning <- seq_along(ties$columns)
    precision <- diag(length(leaning) + length(bounded))
    precision[leaning, leaning] <- ties$precision
    ties$precision <- precision
  }
  ties[c("columns", "margins")] <- list(c(ties$columns, bounded), c(ties$margins, margins))
  if (length(ties$columns) > 0L) facts$ties <- ties
  facts
}

# `samples` are the training points, if the fit kept them.
upgrade_support <- function(support, samples = NULL) {
  if (check_support(support)) return(support)
  support$snapshots <- lapply(seq_along(support$snapshots), function(k) {
    upgrade_facts(facts_at(support, k), support, samples[k][[1L]])
  })
  support$pooled <- upgrade_facts(support$pooled, support)
  support$redeals <- NULL
  support
}
