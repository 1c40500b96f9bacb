# One column's values to and from a continuous scale, by its rule (R/transform-rules.R). On that scale each tied value
# owns a cell, and the scale is otherwise the data's own.

# The range of a rule. On a lattice it is narrowed to the nearest points inside.
rule_range <- function(rule) {
  if (is.null(rule)) return(c(-Inf, Inf))
  if (!is.null(rule$levels)) return(range(rule$levels))
  limits <- c(0 - rule$lower[["bound"]], rule$upper[["bound"]])
  if (is.null(rule$step)) return(limits)
  off <- which(is.finite(limits) & !on_lattice(limits, rule$origin, rule$step))
  replace(limits, off, round_to_lattice(limits + c(0.5, -0.5) * rule$step, rule)[off])
}

# Dividing by 10, unlike multiplying by 0.1, gives the double that reading the decimal would.
round_to_lattice <- function(z, rule) {
  index <- round((z - rule$origin) / rule$step)
  scale <- 10^(0:12)
  scale <- scale[abs(rule$step * scale - round(rule$step * scale)) < 1e-12 * rule$step * scale][1L]
  rule$origin + if (is.na(scale)) index * rule$step else index * round(rule$step * scale) / scale
}

level_borders <- function(levels) {
  inner <- levels[-length(levels)] + diff(levels) / 2
  c(2 * levels[1L] - inner[1L], inner, 2 * levels[length(levels)] - inner[length(inner)])
}

# The ramp takes the half-line beyond (bound - ramp) onto the stretch up to the bound, smoothly and one to one. It
# decays as a power, so that far points neither underflow onto the bound nor, going in, fly far. Each function of an
# edge sees x facing outwards, with the bound above it.
squeeze <- function(z, edge) {
  if (edge[["ramp"]] == 0) return(pmin(z, edge[["bound"]]))
  start <- edge[["bound"]] - edge[["ramp"]]
  far <- which(z > start)
  if (length(far) > 0L) z[far] <- edge[["bound"]] - edge[["ramp"]] / (1 + (z[far] - start) / (2 * edge[["ramp"]]))^2
  z
}

on_ramp <- function(x, edge) {
  near <- if (edge[["ramp"]] > 0) which(x > edge[["bound"]] - edge[["ramp"]])
  near[x[near] < edge[["bound"]]]
}

# Undoes the ramp. Values beyond the bound follow on from its cell, so that they meet the margin's far end.
unsqueeze <- function(z, x, edge) {
  near <- on_ramp(x, edge)
  left <- edge[["bound"]] - x[near]
  if (length(near) > 0L) z[near] <- z[near] + left - edge[["ramp"]] * (3 - 2 * sqrt(edge[["ramp"]] / left))
  if (edge[["depth"]] > 0) z + edge[["depth"]] * (x > edge[["bound"]]) else z
}

# How far the cells of the point masses have pushed the values below the first, between two, and above the last.
mass_shifts <- function(rule) c(0, cumsum(rule$gaps)) - sum(rule$gaps) / 2

# Each value's place on the continuous scale. Tied values still share one.
place_values <- function(x, rule) {
  z <- x
  if (!is.null(rule$masses)) {
    shifts <- mass_shifts(rule)
    shift <- function(before) shifts[findInterval(x, rule$masses, left.open = before) + 1L]
    z <- x + (shift(TRUE) + shift(FALSE)) / 2
  }
  moves <- function(edge) edge[["depth"]] + edge[["ramp"]] > 0
  if (moves(rule$lower)) z <- -unsqueeze(-z, -x, rule$lower)
  if (moves(rule$upper)) z <- unsqueeze(z, x, rule$upper)
  z
}

# -> list(low, high), which are equal for a value that does not tie.
cell_borders <- function(x, rule) {
  below <- above <- 0
  if (!is.null(rule$levels)) {
    level <- match(x, rule$levels)
    below <- replace(x - level_borders(rule$levels)[level], is.na(level), 0)
    above <- replace(level_borders(rule$levels)[level + 1L] - x, is.na(level), 0)
  } else if (isTRUE(rule$spread)) {
    below <- above <- rule$step / 2 * (on_lattice(x, rule$origin, rule$step) & x == clamp(x, rule_range(rule)))
  }
  half_gaps <- c(rule$gaps, 0)[match(x, rule$masses, length(rule$masses) + 1L)] / 2
  place <- place_values(x, rule)
  list(
    low = place - below - half_gaps - rule$lower[["depth"]] * (x == -rule$lower[["bound"]]),
    high = place + above + half_gaps + rule$upper[["depth"]] * (x == rule$upper[["bound"]])
  )
}

remove_gaps <- function(z, rule) {
  if (is.null(rule$masses)) return(z)
  shifts <- mass_shifts(rule)
  passed <- findInterval(z, rule$masses + shifts[-length(shifts)])
  pmax(z - shifts[passed + 1L], c(-Inf, rule$masses)[passed + 1L])
}

# A value inside a hole goes to its nearer side.
leave_holes <- function(x, holes) {
  if (is.null(holes)) return(x)
  side <- findInterval(x, holes)
  inside <- which(side %% 2L == 1L)
  side <- side[inside]
  replace(x, inside, holes[side + (x[inside] > (holes[side] + holes[side + 1L]) / 2)])
}

# The rows that are `released` may pass an inferred bound.
quantise_column <- function(z, rule, released = integer()) {
  if (is.null(rule)) return(z)
  if (!is.null(rule$levels)) return(rule$levels[findInterval(z, level_borders(rule$levels), all.inside = TRUE)])
  z <- remove_gaps(z, rule)
  x <- z
  if (is.null(rule$step)) {
    if (is.finite(rule$lower[["bound"]])) x <- 0 - squeeze(-x, rule$lower)
    if (is.finite(rule$upper[["bound"]])) x <- squeeze(x, rule$upper)
  } else {
    x <- clamp(round_to_lattice(leave_holes(x, rule$holes), rule), rule_range(rule))
  }
  if (length(released) == 0L || isTRUE(rule$declared)) return(x)
  ends <- rule_range(rule)
  z <- z[released]
  past <- pmin(z + rule$lower[["depth"]] - ends[1L], 0) + pmax(z - rule$upper[["depth"]] - ends[2L], 0)
  free <- (clamp(z, ends) + past)[past != 0]
  replace(x, released[past != 0], if (is.null(rule$step)) free else round_to_lattice(free, rule))
}
