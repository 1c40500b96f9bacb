# What the data rule out, at all times alike: a column that follows from another, a pair of levels that never meet, and
# the values of a number that a level never has.

# Something never seen is ruled out where this many were to be expected, which chance allows once in 150 times.
expected_if_possible <- 5

# A list of list(column, source, cuts, values), in which `column` is a step function of `source`. Any column may follow
# from a category, and a category or dummy from a number. They are to be applied from last to first.
find_derived <- function(points, categories, dummies, given) {
  some <- points[some_rows(nrow(points), 1000L), , drop = FALSE]
  discrete <- c(categories, dummies)
  derived <- list()
  for (source in c(categories, setdiff(seq_len(ncol(points)), discrete))) {
    done <- vapply(derived, `[[`, 1L, "column")
    from_category <- source %in% categories
    targets <- setdiff(if (from_category) seq_len(ncol(points)) else discrete, c(source, given, done))
    if (source %in% done) next
    for (column in targets[may_follow(some, source, targets, from_category)]) {
      rule <- step_function(points[, source], points[, column], from_category)
      if (!is.null(rule)) derived <- c(derived, list(c(list(column = column, source = source), rule)))
    }
  }
  derived
}

# Equal sources must give equal targets. Along a number, a level may have two stretches, as "other" has at both ends.
may_follow <- function(points, source, targets, from_category) {
  sorted <- points[order(points[, source], method = "radix"), c(source, targets), drop = FALSE]
  changes <- sorted[-1L, , drop = FALSE] != sorted[-nrow(sorted), , drop = FALSE]
  few <- from_category | colSums(changes) < 2 * pmax(apply(sorted, 2L, max), 2)
  (few & colSums(changes & !changes[, 1L]) == 0)[-1L]
}

# NULL unless `y` follows from `x`, by a rule that is far shorter than a list of its values. Groups with a gap between
# them follow from their numbers too, but are better modelled as groups.
step_function <- function(x, y, from_category) {
  sorted <- order(x, method = "radix")
  x <- x[sorted]
  y <- y[sorted]
  spacings <- diff(x)
  steps <- which(diff(y) != 0)
  if (length(steps) == 0L || any(spacings[steps] == 0)) return(NULL)
  if (!from_category && max(spacings[steps]) > 1.5 * max(spacings[-steps], 0)) return(NULL)
  counts <- tabulate(match(y, unique(y)))
  places <- sum(spacings > 0)
  pieces <- if (from_category) places + 1 else length(steps) + 1
  described <- pieces * log(length(counts)) + if (from_category) 0 else lchoose(places, length(steps))
  if (-sum(counts * log(counts / length(y))) - described < log(1e6)) return(NULL)
  list(cuts = x[steps] + spacings[steps] / 2, values = y[c(steps, length(y))])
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

# A list of list(label, number, lower, upper), with a bound for each level. A level is bounded where others go further
# and its own rows end abruptly: many are tied at the end, or a normal distribution would put many beyond it. Either
# count must be twice the usual one, since every level and number is looked at.
find_ranges <- function(groups, codes, numbers) {
  unlist(recursive = FALSE, lapply(which(has_levels(groups)), function(i) {
    spreads <- .Call(C_level_spreads, codes[, i], groups$levels[i], numbers)
    Filter(length, lapply(seq_len(ncol(numbers)), function(j) {
      spread <- matrix(spreads[, , j], 7L)
      bounds <- Map(function(side, sign) {
        end <- sign * spread[side, ]
        count <- spread[5L, ]
        beyond <- count * stats::pnorm(sign * spread[6L, ], end, sqrt(spread[7L, ] / pmax(count, 1)))
        abrupt <- count > 0 & pmax(spread[2L + side, ], beyond, na.rm = TRUE) >= 2 * expected_if_possible
        sign * ifelse(abrupt & end < max(end), end, Inf)
      }, 1:2, c(-1, 1))
      if (any(is.finite(unlist(bounds)))) list(label = i, number = j, lower = bounds[[1L]], upper = bounds[[2L]])
    }))
  })) %||% list()
}

hold_in_ranges <- function(groups, labels, numbers, bounded = TRUE) {
  for (rule in groups$ranges) {
    values <- numbers[, rule$number]
    held <- pmin(pmax(values, rule$lower[labels[, rule$label]]), rule$upper[labels[, rule$label]])
    outside <- which(held != values & bounded)
    numbers[outside, rule$number] <- held[outside]
  }
  numbers
}

within_ranges <- function(groups, parts) {
  if (length(groups$ranges) == 0L) return(TRUE)
  rowSums(hold_in_ranges(groups, parts$labels, parts$numbers) != parts$numbers) == 0
}
