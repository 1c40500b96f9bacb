# Drawing a population whose lines of descent end and split, because given groups change their shares or rows grow at
# different rates. A fixed number of slots each hold one line at a time. Over an interval a line's `gain` is the factor
# by which the share of its like grows. It ends with chance 1 - gain, and its slot goes to a fresh draw from where the
# gains are, so the slots are always a plain sample, with no copies. A fresh line descends from the nearest of its like.

# The given labels, with numbers in bins that are the wider the more numbers there are.
profile_codes <- function(groups, labels) {
  codes <- label_codes(groups, labels[, which(groups$given), drop = FALSE])
  numbers <- !categorical_labels(groups)[groups$given]
  codes[, numbers] <- (codes[, numbers] - 1L) %/% as.integer(2^clamp(sum(numbers) - 1, c(0, 3)))
  codes
}

# The numbers of the `count` rows of `reference` nearest to each of `points`, with each column in units of its spread.
nearest_alike <- function(reference, points, schema, count) {
  both <- rbind(reference, points)
  numbers <- setdiff(seq_len(ncol(both)), category_columns(schema))
  both[, numbers] <- both[, numbers] / by_column(robust_scaling(list(reference))$scale[numbers], both)
  both <- embed_categories(both, schema)
  known <- seq_len(nrow(reference))
  nearest_rows(both[known, , drop = FALSE], both[-known, , drop = FALSE], min(count, length(known)))$rows
}

# For the `rows` of `lines`, over the interval after snapshot `k`.
line_gains <- function(fit, lines, rows, k, times) {
  gains <- rep(1, length(rows))
  if (any(fit$groups$given)) {
    shares <- fit$groups$shares[k + 0:1]
    sizes <- c(nrow(shares[[1L]]$profiles), nrow(shares[[2L]]$profiles), length(rows))
    profiles <- rbind(shares[[1L]]$profiles, shares[[2L]]$profiles, lines$labels[rows, fit$groups$given, drop = FALSE])
    cells <- split(distinct_rows(profile_codes(fit$groups, profiles))$cells, rep(1:3, sizes))
    share <- function(side) weight_at(cells[[side]], sum(sizes), shares[[side]]$weights)[cells[[3L]]]
    gains <- share(2L) / pmax(share(1L), 1e-300)
  }
  if (is.null(fit[["growth"]])) return(gains)
  factor_at <- function(snapshot, sample) {
    growth_factor_at(fit, sample, lines$paths[[match(fit$times[snapshot], times)]][rows, , drop = FALSE])
  }
  gains * factor_at(k, leaving_sample(fit, k)) / factor_at(k + 1L, arriving_sample(fit, k + 1L))
}

# The start of paths drawn at the snapshot `origin`. `labels` holds their given ones.
draw_start <- function(fit, count, origin, labels) {
  maps <- if (origin > 1L && !is.null(fit[["growth"]])) fit$growth$bases[origin - 1L] else fit$maps[seq_len(origin)]
  points <- run_maps(base_draws(fit, count), maps, fit$units, seq_along(maps) == length(maps), from_base = TRUE)
  points <- points[[length(maps)]]
  labels <- move_labels(fit[["groups"]], labels, NULL, origin)
  list(points = points, residuals = points, labels = labels, origin = origin)
}

# Lines are list(labels, paths). Paths are needed this early only for growth, and are then followed through `query`.
draw_lines <- function(fit, count, origin, query, labels = NULL) {
  labels <- labels %||% if (is.null(fit[["groups"]])) matrix(0, count, 0L) else draw_profiles(fit$groups, count, origin)
  if (is.null(fit[["growth"]])) return(list(labels = labels))
  list(labels = labels, paths = follow_paths(fit, draw_start(fit, count, origin, labels), query))
}

add_lines <- function(lines, more, rows) {
  add <- function(x, y) rbind(x, y[rows, , drop = FALSE])
  list(labels = add(lines$labels, more$labels), paths = Map(add, lines[["paths"]], more[["paths"]]))
}

# -> list(paths: a matrix of all lines for each time; slots: the line in each slot, with a column for each time)
draw_descent <- function(fit, count, query, profiles = NULL) {
  place <- place_in_time(fit$times, query$times)
  first <- min(place$snapshot)
  changing <- !is.null(fit[["growth"]]) || (any(fit$groups$given) && is.null(profiles))
  intervals <- if (changing && count > 0L) first - 1L + seq_len(max(place$snapshot + (place$along > 0)) - first)
  times <- c(query$times, fit$times[union(intervals, intervals + 1L)])
  wider <- replace(query, c("times", "knots"), list(times, match(times, fit$times)))
  lines <- draw_lines(fit, count, first, wider, profiles)
  slots <- matrix(seq_len(count), count, length(query$times))
  living <- seq_len(count)
  for (k in intervals) {
    gains <- line_gains(fit, lines, living, k, times)
    ends <- which(even_uniforms(gains) > gains)
    if (length(ends) == 0L) next
    # As many would do on average; twice that makes it rare for one to be needed twice.
    fresh <- draw_lines(fit, max(2L * count, 1000L), k + 1L, wider)
    surplus <- pmax(1 - 1 / line_gains(fit, fresh, seq_len(nrow(fresh$labels)), k, times), 1e-9)
    sorted <- order(surplus, method = "radix")
    living[ends] <- nrow(lines$labels) + seq_along(ends)
    lines <- add_lines(lines, fresh, shuffle(sorted[systematic_sample(surplus[sorted], length(ends))]))
    moments <- k + even_uniforms(gains[ends])
    for (t in which(place$snapshot >= k)) {
      taken <- ends[moments <= place$snapshot[t] + place$along[t]]
      slots[taken, t] <- living[taken]
    }
  }
  if (is.null(fit[["growth"]])) {
    lines$paths <- follow_paths(fit, draw_start(fit, nrow(lines$labels), first, lines$labels), query)
  }
  list(paths = lines$paths[seq_along(query$times)], slots = slots)
}

# The founder of each line. One that appears later descends from the nearest line then living, if that has the same
# given values. Otherwise it is a founder itself.
find_founders <- function(fit, descent, times) {
  sorted <- order(times)
  founders <- rep(NA_integer_, nrow(descent$paths[[1L]]))
  founders[descent$slots[, sorted[1L]]] <- seq_len(nrow(descent$slots))
  given <- fit$schema[["given"]]
  for (t in seq_along(sorted)[-1L]) {
    born <- descent$slots[is.na(founders[descent$slots[, sorted[t]]]), sorted[t]]
    points <- descent$paths[[sorted[t - 1L]]]
    living <- descent$slots[some_rows(nrow(descent$slots), 10000L), sorted[t - 1L]]
    cells <- distinct_rows(points[c(living, born), given, drop = FALSE])$cells
    parents <- split(living, cells[seq_along(living)])
    children <- split(born, cells[-seq_along(living)])
    for (cell in intersect(names(children), names(parents))) {
      own <- list(parents[[cell]], children[[cell]])
      nearest <- nearest_alike(points[own[[1L]], , drop = FALSE], points[own[[2L]], , drop = FALSE], fit$schema, 1L)
      founders[own[[2L]]] <- founders[own[[1L]][nearest]]
    }
    born <- born[is.na(founders[born])]
    founders[born] <- max(founders, na.rm = TRUE) + seq_along(born)
  }
  founders
}

# `given` is NULL or from read_given(). -> list(points, lines, ids), each with an entry for each time: the slots' rows,
# the numbers of their lines, and if `founders`, of their founders
draw_population <- function(fit, count, query, given = NULL, founders = FALSE) {
  if (length(query$times) == 0L) return(list(points = list()))
  if (is.null(given)) return(fill_slots(fit, draw_descent(fit, count, query), query$times, founders))
  profiles <- given_labels(fit$groups, given, count)
  if (anyNA(profiles) || !is.null(fit[["growth"]])) return(draw_by_profile(fit, profiles, query, founders))
  fill_slots(fit, draw_descent(fit, count, query, widen_profiles(fit$groups, profiles)), query$times, founders)
}

fill_slots <- function(fit, descent, times, founders) {
  lines <- lapply(seq_along(times), function(t) descent$slots[, t])
  if (nrow(descent$paths[[1L]]) == nrow(descent$slots)) return(list(points = descent$paths, lines = lines, ids = lines))
  ids <- if (founders) find_founders(fit, descent, times)
  list(
    points = Map(function(points, rows) points[rows, , drop = FALSE], descent$paths, lines), lines = lines,
    ids = lapply(lines, function(rows) ids[rows])
  )
}

# Each distinct profile is a population of its own. Its founders take the numbers of its slots.
draw_by_profile <- function(fit, profiles, query, founders) {
  empty <- function(x) rep(list(x), length(query$times))
  count <- top <- nrow(profiles)
  all <- lapply(list(points = matrix(0, count, fit$groups$width), lines = integer(count), ids = integer(count)), empty)
  for (slots in split(seq_len(count), distinct_rows(profiles)$cells)) {
    part <- replace(fit, "groups", list(restrict_groups(fit$groups, profiles[slots[1L], ])))
    drawn <- draw_population(part, length(slots), query, NULL, founders)
    numbers <- c(slots, top + seq_len(max(unlist(drawn$lines)) - length(slots)))
    top <- max(top, numbers)
    for (t in seq_along(query$times)) {
      all$points[[t]][slots, ] <- drawn$points[[t]]
      all$lines[[t]][slots] <- numbers[drawn$lines[[t]]]
      if (founders) all$ids[[t]][slots] <- numbers[drawn$ids[[t]]]
    }
  }
  all
}
