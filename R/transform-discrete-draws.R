# Drawing labels at any time. Between snapshots, the population is a blend of those on either side.

# The snapshot at or before each of `times`, and the share of the way to the next. Beyond the ends, shares stay put.
place_in_time <- function(knots, times) {
  place <- rep(1, length(times))
  if (length(knots) > 1L) place <- stats::approx(knots, seq_along(knots), times, rule = 2L)$y
  list(snapshot = as.integer(floor(place)), along = place - floor(place))
}

# `given` is from read_given(). -> its rows as labels, used in turn for `count` rows
given_labels <- function(groups, given, count) {
  dummies <- which(groups$dummies[groups$given])
  if (!all(given[, dummies] %in% c(0, 1, NA))) stop_not_dummy()
  given[, dummies] <- given[, dummies] + 1
  unname(given)[rep_len(seq_len(nrow(given)), count), , drop = FALSE]
}

stop_not_dummy <- function() {
  stop_mongeflow("column", "a given column that held only 0 and 1 in the data can take no other value.")
}

# The groups of the part of the population that has the `wanted` given labels, some of which are NA. Where a snapshot
# has no such profile, the nearest stand in.
restrict_groups <- function(groups, wanted) {
  stated <- which(!is.na(wanted))
  code <- label_codes(groups, rbind(wanted))[stated]
  ordered <- groups$ordered[stated]
  groups$shares <- lapply(groups$shares, function(shares) {
    steps <- abs(t(label_codes(groups, shares$profiles)[, stated, drop = FALSE]) - code)
    distances <- colSums(steps * ordered / groups$levels[stated] + (steps > 0 & !ordered))
    nearest <- which(distances == min(distances))
    shares$weights <- proportions(shares$weights[nearest])
    shares$profiles <- shares$profiles[nearest, , drop = FALSE]
    shares$profiles[, stated] <- rep(wanted[stated], each = length(nearest))
    shares
  })
  groups
}

# Labels with the given ones of a `snapshot`'s population, and room for the rest.
draw_profiles <- function(groups, count, snapshot) {
  shares <- groups$shares[[snapshot]]
  widen_profiles(groups, shares$profiles[shuffle(systematic_sample(shares$weights, count)), , drop = FALSE])
}

widen_profiles <- function(groups, profiles) cbind(profiles, matrix(1, nrow(profiles), sum(!groups$given)))

# A sample of the labels at `time`. `given` is NULL or from read_given(); the columns that it leaves out are drawn.
draw_labels <- function(groups, count, time = groups$times[1L], given = NULL) {
  place <- place_in_time(groups$times, time)
  snapshots <- place$snapshot + (even_uniforms(integer(count)) < place$along)
  profiles <- if (is.null(given)) matrix(NA_real_, count, sum(groups$given)) else given_labels(groups, given, count)
  labels <- widen_profiles(groups, profiles)
  for (rows in if (anyNA(profiles)) split(seq_len(count), distinct_rows(cbind(snapshots, profiles))$cells)) {
    part <- if (is.null(given)) groups else restrict_groups(groups, profiles[rows[1L], ])
    labels[rows, ] <- draw_profiles(part, length(rows), snapshots[rows[1L]])
  }
  for (k in unique(snapshots)) {
    labels[snapshots == k, ] <- move_labels(groups, labels[snapshots == k, , drop = FALSE], NULL, k)
  }
  labels
}

# The log probability of each row's labels at `time`, given its given ones.
label_log_probability <- function(groups, labels, time = groups$times[1L]) {
  codes <- label_codes(groups, labels)
  at_snapshot <- function(k) {
    total <- double(nrow(codes))
    for (j in which(!groups$given)) {
      table <- groups$shares[[k]]$tables[[j]]
      before <- codes[, seq_len(j - 1L), drop = FALSE]
      share <- share_of(table, find_contexts(groups, table, before), codes[, j])
      total <- total + log(share * !is_forbidden(groups, j, before, codes[, j]))
    }
    total
  }
  place <- place_in_time(groups$times, rep_len(time, nrow(codes)))
  probability <- double(nrow(codes))
  for (k in unique(c(place$snapshot, place$snapshot[place$along > 0] + 1L))) {
    probability <- probability + pmax(1 - abs(place$snapshot + place$along - k), 0) * exp(at_snapshot(k))
  }
  log(probability)
}
