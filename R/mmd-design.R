# Which relabellings the null hypothesis allows. Labels belong to units, which are rows or whole clusters.

check_clusters <- function(groups) {
  cluster <- as.integer(groups$cluster)
  mixed <- which(groups$group != groups$group[match(cluster, cluster)])
  if (length(mixed) == 0L) return(invisible())
  stop_mongeflow(
    "design", "`cluster` ", describe(as.character(groups$cluster[mixed[1L]])), " has rows in more than one group. ",
    "If these are different clusters, label them apart, as by interaction(group, cluster). For subjects or blocks ",
    "that are seen in several groups, use `strata`."
  )
}

# A cluster that is followed over several strata, such as times, is exchanged whole with those seen in the same ones.
# -> for each row, the number of its cluster's set of strata.
cluster_strata <- function(cluster, strata) {
  sets <- lapply(split(as.integer(strata), cluster), function(seen) sort(unique(seen)))
  keys <- vapply(sets, paste, "", collapse = " ")
  match(keys, unique(keys[order(vapply(sets, min, 1L))]))[as.integer(cluster)]
}

check_unit_counts <- function(counts, names, unit) {
  if (all(counts >= 2L)) return(invisible())
  stop_mongeflow(
    "size", "group ", first_few(dQuote(names[counts < 2L], FALSE)), " has a single ", unit, "; each needs at least two."
  )
}

# `cells` counts the units in each stratum and group.
check_relabellings <- function(cells, advice) {
  count <- round(exp(sum(lfactorial(rowSums(cells))) - sum(lfactorial(cells))))
  if (count == 1) {
    stop_mongeflow("design", "no level of `strata` holds two groups, so there are no labels to exchange.", advice)
  }
  if (count < 20) {
    warn_mongeflow(
      "design", "the labels can be arranged in only ", count, " ways, too few to show a difference at the 5% level."
    )
  }
}

# The chance that each row falls in each group under relabelling, or NULL when it is the same for every row.
stratum_shares <- function(cells, strata) {
  shares <- cells / rowSums(cells)
  if (any(t(shares) != shares[1L, ])) shares[as.integer(strata), ]
}

# Whole numbers keep the correction's sums exact.
share_levels <- function(shares) {
  levels <- apply(shares, 2L, function(share) as.integer(ceiling(2^20 * share / max(share))))
  rbind(levels, matrix(0L, -nrow(levels) %% 64L, ncol(levels)))
}

# `sorted` is the rows' order by value, which is kept as far as clusters allow: near rows then share tiles, and far
# tiles are skipped. -> the rows in the order that C takes them, their units, each group's shares
# (for the rows as given), and the fields of mf_design in labels.h.
permutation_design <- function(groups, sorted) {
  units <- seq_along(sorted)
  rows <- sorted
  if (!is.null(groups$cluster)) {
    check_clusters(groups)
    if (!is.null(groups$strata)) groups$strata <- cluster_strata(groups$cluster, groups$strata)
    cluster <- as.integer(groups$cluster)[sorted]
    units <- match(cluster, unique(cluster))
    rows <- sorted[order(units)]
    units <- sort(units)
  }
  leaders <- rows[!duplicated(units)]
  group <- as.integer(groups$group)[leaders]
  stratum <- if (is.null(groups$strata)) rep.int(1L, length(leaders)) else as.integer(groups$strata)[leaders]
  count <- nlevels(groups$group)
  check_unit_counts(tabulate(group, count), levels(groups$group), if (is.null(groups$cluster)) "row" else "cluster")
  cells <- matrix(tabulate(stratum + max(stratum) * (group - 1L), max(stratum) * count), ncol = count)
  check_relabellings(cells, if (!is.null(groups$cluster)) " Clusters are exchanged with those seen in the same strata.")
  places <- order(stratum, cells[cbind(stratum, group)], group)
  shares <- stratum_shares(cells, groups$strata)
  list(
    shares = shares, share_levels = if (!is.null(shares)) share_levels(shares[rows, ]),
    rows = rows, units = units, groups = count, order = places - 1L, labels = group[places] - 1L,
    unit_starts = c(0L, cumsum(tabulate(units))), stratum_starts = c(0L, cumsum(tabulate(stratum)))
  )
}
