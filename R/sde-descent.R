# Drawing a population from a fit_sde() fit. At each time it is a generation: list(rows, lines, founders). Each slot
# holds one line of descent. With growth a line may end, and its slot then goes to a copy of one that has grown.

new_generation <- function(rows, lines = seq_len(nrow(rows)), founders = lines) {
  list(rows = rows, lines = lines, founders = founders)
}

# The slot that each slot descends from. Survivors keep their own, and copies stay among those of the same `cell`.
parent_slots <- function(log_weights, cells, offset) {
  parents <- seq_along(log_weights)
  sorted <- order(log_weights)
  for (slots in split(sorted, cells[sorted])) {
    chosen <- slots[rows_by_weight(relative_weights(log_weights[slots]), length(slots), offset)]
    parents[setdiff(slots, chosen)] <- chosen[duplicated(chosen)]
  }
  parents
}

# A generation for each time at which the rows of `before` were `followed`. The given columns keep their shares.
next_generations <- function(fit, before, followed) {
  if (!has_growth(fit$dynamics) || nrow(before$rows) == 0L) {
    return(lapply(followed$rows, new_generation, before$lines, before$founders))
  }
  groups <- fit$plain[["groups"]]
  cells <- distinct_rows(profile_codes(groups, labels_of_rows(groups, before$rows)))$cells
  parents <- matrix(vapply(followed$log_weights, parent_slots, cells, cells, stats::runif(1L)), length(cells))
  copies <- paste(row(parents), parents)
  lines <- ifelse(parents == row(parents), before$lines, max(before$lines) + match(copies, unique(copies)))
  lapply(seq_along(followed$rows), function(k) {
    new_generation(take_rows(followed$rows[[k]], parents[, k]), lines[, k], before$founders[parents[, k]])
  })
}

# From `rows` at the first snapshot, for `times` among the snapshots. With growth, each interval is a step of its own.
descendants <- function(fit, rows, times) {
  current <- new_generation(rows)
  if (!has_growth(fit$dynamics)) return(lapply(rows_from_knot(fit, rows, 1L, times), new_generation))
  interval <- findInterval(times, fit$times, left.open = TRUE)
  generations <- rep(list(current), length(times))
  for (k in seq_len(max(interval, 0L))) {
    followed <- follow_knots(fit, current$rows, k + 0:1, c(times[interval == k], fit$times[k + 1L]))
    grown <- next_generations(fit, current, followed)
    generations[interval == k] <- grown[-length(grown)]
    current <- grown[[length(grown)]]
  }
  generations
}

plain_generations <- function(plain, count, times, given, founders) {
  if (has_plain_lines(plain)) return(lapply(draw_points(plain, count, times), new_generation))
  drawn <- draw_population(plain, count, model_query(plain, times, count), given, founders)
  Map(new_generation, drawn$points, drawn$lines, drawn[["ids"]] %||% drawn$lines)
}

# The shares of the given columns are those of the plain fit, each of whose lines is followed from the first snapshot.
given_generations <- function(fit, count, times, given) {
  shares <- plain_generations(fit$plain, count, times, given, FALSE)
  lines <- unlist(lapply(shares, `[[`, "lines"))
  first <- which(!duplicated(lines))
  profiles <- do.call(rbind, lapply(shares, function(share) share$rows[, fit$schema$given, drop = FALSE]))
  rows <- draw_points(fit$plain, length(first), fit$times[1L], profiles[first, , drop = FALSE])[[1L]]
  Map(function(generation, share) {
    slots <- match(share$lines, lines[first])
    new_generation(take_rows(generation$rows, slots), generation$lines[slots], generation$founders[slots])
  }, descendants(fit, rows, times), shares)
}

# `given` is NULL or from read_given(). The `founders` of the plain fit's lines are dear, and are found only if wanted.
draw_generations <- function(fit, count, times, given = NULL, founders = FALSE) {
  within <- function(times) {
    if (is_plain(fit) || count == 0L) return(plain_generations(fit$plain, count, times, given, founders))
    if (!is.null(fit$schema[["given"]])) return(given_generations(fit, count, times, given))
    descendants(fit, draw_points(fit$plain, count, fit$times[1L])[[1L]], times)
  }
  with_both_ends(fit, times, within, function(last, from, times) {
    next_generations(fit, last, follow_beyond(fit, last$rows, from, times))
  })
}
