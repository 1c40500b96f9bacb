# A flow hardly crosses empty space, and its batches rarely hold a rare cluster. So ept() without a source takes
# far-apart clusters for the levels of one more category, which comes last and is never shown.

# `transform` is a first pass over the target. -> NULL, or its clusters with the `stages` that lead to their space
learn_hidden_clusters <- function(transform, schema) {
  points <- transform$points[[1L]]
  clusters <- if (ncol(points) <= most_whitened_columns) find_clusters(points)
  if (!isTRUE(clusters$count > 1L)) return(NULL)
  levels <- c(schema[["levels"]] %||% vector("list", length(schema$names)), list(factor(seq_len(clusters$count))))
  c(clusters, list(
    shares = describe_clusters(clusters, points, transform$weights[[1L]])$shares,
    stages = transform[intersect(c("support", "groups", "conditioning"), names(transform))],
    schema = list(names = make.unique(c(schema$names, "cluster")), levels = levels, underived = length(levels))
  ))
}

with_cluster_column <- function(clusters, points) {
  if (is.null(clusters)) return(points)
  rows <- encode_rows(clusters$stages, points, 1L, "centre")
  cbind(points, cluster_of(clusters, to_core(clusters$stages, rows$points, rows$labels, 1L)$points))
}

# The fit as the shared stages see it.
with_cluster_schema <- function(fit) replace(fit, "schema", list(fit[["clusters"]][["schema"]] %||% fit$schema))

# Rows as as_target() takes them, from normal `points`, with labels drawn for them. Where the cluster is the only label,
# the rank of a point's first column chooses it, and its rank within that cluster's share is again a normal value. So
# the map stays a function of the point.
normal_rows <- function(fit, points) {
  groups <- fit[["groups"]]
  if (is.null(fit[["clusters"]]) || length(groups$columns) != 1L) {
    return(list(points = points, labels = if (!is.null(groups)) draw_labels(groups, nrow(points))))
  }
  shares <- fit$clusters$shares
  if (!is_finite_numbers(shares, length(shares)) || !isTRUE(min(shares, 1) > 0)) stop_damaged("clusters")
  ranks <- stats::pnorm(points[, 1L])
  below <- cumsum(shares) - shares
  cluster <- findInterval(ranks, below)
  points[, 1L] <- clamp(stats::qnorm(pmin((ranks - below[cluster]) / shares[cluster], 1)), c(-far_score, far_score))
  list(points = points, labels = cbind(as.double(cluster)))
}
