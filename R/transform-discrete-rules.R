# What the data rule out, at all times alike: a column that follows from another, a pair of levels that never meet, and
# the values of a number that a level never has.

# Something never seen is ruled out where this many were to be expected, which chance allows once in 150 times.
expected_if_possible <- 5

# A list of list(column, source, cuts, values), in which `column` is a step function of `source`, to be applied from last
# to first. `discrete` numbers the categories and dummies, and `kept` the columns that are never derived.
find_derived <- function(points, categories, discrete, kept) {
  some <- do.call(rbind, lapply(points, function(x) x[some_rows(nrow(x), 1000L %/% length(points) + 1L), , drop = FALSE]))
  distinct <- vapply(seq_len(ncol(some)), function(j) length(unique(some[, j])), 1L)
  tied <- union(discrete, which(distinct < 0.9 * nrow(some)))
  open <- setdiff(tied, kept)
  if (length(open) == 0L) return(list())
  few <- some[some_rows(nrow(some), 50L), , drop = FALSE]
  column <- function(j) unlist(lapply(points, function(x) x[, j]), use.names = FALSE)
  samples <- rep.int(seq_along(points), vapply(points, nrow, 1L))
  derived <- list()
  for (source in union(categories, setdiff(order(-distinct), discrete))) {
    done <- vapply(derived, `[[`, 1L, "column")
    targets <- if (!source %in% done) setdiff(open, c(source, done))
    for (rows in list(few, some)) targets <- may_follow(rows, source, targets, source %in% tied, distinct)
    for (target in targets) {
      rule <- step_function(column(source), column(target), samples, c(source, target) %in% discrete)
      if (!is.null(rule)) derived <- c(derived, list(c(list(column = target, source = source), rule)))
    }
  }
  derived
}

# The `targets` that are equal wherever the source is. Unless the source is `tied`, each value must also keep to one or
# two stretches of it, as "other" does at both ends.
may_follow <- function(points, source, targets, tied, distinct) {
  if (length(targets) == 0L) return(targets)
  sorted <- points[order(points[, source], method = "radix"), c(source, targets), drop = FALSE]
  changes <- sorted[-1L, , drop = FALSE] != sorted[-nrow(sorted), , drop = FALSE]
  targets[colSums(changes & !changes[, 1L])[-1L] == 0 & (tied | colSums(changes)[-1L] < 2 * distinct[targets])]
}

# NULL unless `y` follows from `x`, by a rule that is far shorter than a list of its values in each of the `samples`.
# `discrete` says which of the two are. A straight line is left to the relations, which can continue it, and groups
# with a gap between them are better modelled as groups.
step_function <- function(x, y, samples, discrete) {
  counts <- distinct_rows(cbind(samples, y))
  listed <- -sum(log(tabulate(counts$cells)[counts$cells] / tabulate(samples)[samples]))
  sorted <- order(x, method = "radix")
  x <- x[sorted]
  y <- y[sorted]
  places <- which(diff(x) > 0)
  steps <- which(diff(y) != 0)
  if (length(steps) == 0L || !all(steps %in% places)) return(NULL)
  described <- (length(steps) + 1) * log(length(unique(y))) + lchoose(length(places), length(steps))
  if (listed - described < log(1e6)) return(NULL)
  if (!any(discrete) && abs(stats::cor(x / max(abs(x)), y / max(abs(y)))) > 1 - 1e-9) return(NULL)
  spacings <- diff(x)[places]
  if (!discrete[1L] && discrete[2L] && any(is_gap(spacings, match(steps, places)))) return(NULL)
  list(cuts = x[steps] + diff(x)[steps] / 2, values = y[c(steps, length(y))])
}

# Whether the spacings numbered `at` are twice as wide as any of the 20 on either side.
is_gap <- function(spacings, at) {
  others <- replace(spacings, at, 0)
  vapply(at, function(i) spacings[i] > 2 * max(others[max(i - 20L, 1L):min(i + 20L, length(others))]), NA)
}

# For each label, a list of list(label, pairs): the pairs of levels that it never has with an earlier label.
find_forbidden <- function(groups, codes) {
  rows <- nrow(codes)
  counts <- lapply(seq_len(ncol(codes)), function(i) as.double(tabulate(codes[, i], groups$levels[i])))
  codes <- codes[distinct_rows(codes)$first, , drop = FALSE]
  lapply(seq_len(ncol(codes)), function(j) {
    Filter(length, lapply(seq_len(if (groups$given[j]) 0L else j - 1L), function(i) {
      # The commonest levels come first, so those that are expected to meet a level of the other label are a run.
      common <- order(counts[[i]], decreasing = TRUE)
      runs <- findInterval(-expected_if_possible * rows / counts[[j]], -counts[[i]][common])
      expected <- pair_key(common[sequence(runs)], rep.int(seq_along(runs), runs), groups$levels[j])
      pairs <- expected[!expected %in% pair_key(codes[, i], codes[, j], groups$levels[j])]
      if (length(pairs) > 0L) list(label = i, pairs = pairs)
    }))
  })
}

pair_key <- function(first, second, levels) (first - 1) * levels + second

# Whether each of the `chosen` levels of label `j` is ruled out by the `codes` before it.
is_forbidden <- function(groups, j, codes, chosen) {
  found <- logical(length(chosen))
  for (rule in groups$forbidden[[j]]) {
    found <- found | pair_key(codes[, rule$label], chosen, groups$levels[j]) %in% rule$pairs
  }
  found
}

# A list of list(label, number, lower, upper), the last two from level_bounds().
find_ranges <- function(groups, codes, numbers) {
  rules <- lapply(which(categorical_labels(groups)), function(i) {
    spreads <- .Call(C_level_spreads, codes[, i], groups$levels[i], numbers)
    lapply(seq_len(ncol(numbers)), function(j) {
      bounds <- lapply(c(lower = 1L, upper = 2L), level_bounds, matrix(spreads[, , j], 7L))
      if (any(is.finite(c(bounds$lower[, 1L], bounds$upper[, 1L])))) c(list(label = i, number = j), bounds)
    })
  })
  Filter(length, do.call(c, c(list(list()), rules)))
}

# For each level, the limit that its values do not pass on one `side`, and its own last value, to which those that would
# are brought back. A level ends abruptly where others go further, and many of its rows are tied at the end or a normal
# distribution would put many beyond it: twice the usual count, since every level and number is looked at. Or it ends
# in a gap of two standard deviations, whose middle is its limit. `spreads` is as in src/groups/cells.h.
level_bounds <- function(side, spreads) {
  sign <- c(-1, 1)[side]
  ends <- sign * spreads[side, ]
  counts <- spreads[5L, ]
  sds <- sqrt(spreads[7L, ] / pmax(counts, 1))
  beyond <- pmax(spreads[2L + side, ], counts * stats::pnorm(sign * spreads[6L, ], ends, sds), na.rm = TRUE)
  sorted <- order(ends)
  nearest_starts <- c(rev(cummin(rev(sign * spreads[3L - side, sorted]))), NA)
  gaps <- nearest_starts[findInterval(ends, ends[sorted]) + 1L] - ends
  margins <- ifelse(beyond >= 2 * expected_if_possible, 0, ifelse(gaps > 2 * sds & counts >= 5, gaps / 2, Inf))
  sign * cbind(ifelse(counts > 0 & !is.na(gaps), ends + margins, Inf), ends, deparse.level = 0L)
}

hold_in_ranges <- function(groups, labels, numbers, bounded = TRUE) {
  for (rule in if (any(bounded)) groups$ranges) {
    levels <- labels[, rule$label]
    values <- numbers[, rule$number]
    low <- which(values < rule$lower[levels, 1L] & bounded)
    high <- which(values > rule$upper[levels, 1L] & bounded)
    numbers[c(low, high), rule$number] <- c(rule$lower[levels[low], 2L], rule$upper[levels[high], 2L])
  }
  numbers
}

within_ranges <- function(groups, parts) {
  if (length(groups$ranges) == 0L) return(TRUE)
  rowSums(hold_in_ranges(groups, parts$labels, parts$numbers) != parts$numbers) == 0
}
