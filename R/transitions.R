#' Who goes where: shares that move between labelled groups
#'
#' Carries the rows of one snapshot to the time of another, and finds which group each lands in from the labels of its
#' nearest rows there. When `to` is later than `from`, the shares are each group's fates. When it is earlier, they are
#' its ancestors.
#'
#' The shares describe the model's paths, which are those of least movement. Real individuals also wander, so they mix
#' more than this; and where one group grows by births or dies out, the model shows that as movement. Labels must be
#' recognisable from the fit's variables: a label that they say nothing about is shared out alike from every origin.
#'
#' Nearness is judged mainly along the directions that tell the labels apart, which are learnt from the rows at `to`.
#' Weights count at both ends. Of a group with more than 10,000 rows, that many are carried.
#'
#' @param fit A fit from [dppmm()], which kept its data.
#' @param labels A vector with a label for each row of the data given to the fit (including rows that it left out), or a
#'   formula such as `~ type` that names a column of those data. For a list of snapshots, a list of vectors. Only the
#'   labels at `from` and `to` are used, up to 1,000 different ones at each. `NA` is a group of its own.
#' @param from,to Two snapshot times. By default, the first and the last.
#' @param neighbours The number of nearest rows that share each arrival. By default 5, fewer in a small snapshot, and
#'   more when weights are uneven.
#' @return A data frame with `print()` and `plot()` methods, and a row for each pair of groups: `origin`, the group at
#'   `from`; `fate`, the group at `to`; and `share`, which sums to 1 over each origin. For a table, use
#'   `xtabs(share ~ origin + fate, result)`.
#' @examples
#' set.seed(1)
#' sizes <- c("tiny", "small", "medium", "large")
#' chicks <- transform(ChickWeight, size = cut(weight, c(0, 100, 150, 250, Inf), sizes))
#' fit <- dppmm(weight ~ Time, chicks)
#' fates <- transitions(fit, chicks$size, from = 10, to = 21)
#' fates
#' plot(fates)
#'
#' # Where did each group of the last day come from?
#' transitions(fit, ~size, from = 21, to = 10)
#' @export
transitions <- function(fit, labels, from = NULL, to = NULL, neighbours = NULL) {
  fit <- open_path_model(fit)
  data <- training_snapshots(fit)
  if (missing(labels)) stop_mongeflow("argument", "`labels` is needed: one for each row of the data.")
  start <- if (is.null(from)) 1L else snapshot_index(fit, from, "from")
  end <- if (is.null(to)) length(fit$times) else snapshot_index(fit, to, "to")
  shown <- format_times(fit$times[c(start, end)], fit$clock)
  if (start == end) stop_mongeflow("time", "`from` and `to` are both ", shown[1L], ". Give two different snapshots.")
  groups <- Map(label_groups, snapshot_values(labels, fit, data, "labels")[c(start, end)], shown)
  rows <- length(groups[[2L]])
  if (is.null(neighbours)) neighbours <- usual_neighbours(rows, snapshot_sizes(data)[end])
  neighbours <- check_count(neighbours, max = min(rows, 1000))
  masses <- lapply(c(start, end), function(k) row_weights(list(points = data$points[[k]], weights = data$weights[[k]])))
  shares <- arrival_shares(fit, c(start, end), groups, masses, neighbours)
  pairs <- expand.grid(lapply(rev(groups), function(group) factor(levels(group), levels(group))))
  new_finding(
    list(origin = pairs[[2L]], fate = pairs[[1L]], share = as.vector(t(shares))), "transitions",
    paste0(
      if (end > start) "Fates" else "Ancestors", " at ", time_label(fit), " ", shown[2L], " of each group at ",
      time_label(fit), " ", shown[1L]
    ),
    sizes = vapply(split(masses[[1L]], groups[[1L]]), sum, 1), ends = paste(time_label(fit), shown),
    forwards = end > start
  )
}

label_groups <- function(labels, time) {
  if (all(is.na(labels))) stop_mongeflow("missing", "`labels` is NA in every row at time ", time, ".")
  count <- length(unique(labels))
  if (count > 1000L) {
    stop_mongeflow(
      "limit", "`labels` has ", format_count(count), " values at time ", time,
      "; the limit is 1,000. Group them, as by cut()."
    )
  }
  groups <- addNA(factor(labels), ifany = TRUE)
  levels(groups)[is.na(levels(groups))] <- "<NA>"
  groups
}

# Few neighbours keep a small group from being outvoted by the large ones about it.
usual_neighbours <- function(rows, effective) min(ceiling(min(5, rows / 50) * rows / effective - 1e-9), rows, 100)

# A matrix of origins x fates. Small groups are carried many times over, so that no one random path decides their fate.
arrival_shares <- function(fit, ends, groups, masses, neighbours) {
  rows <- unlist(lapply(split(seq_along(groups[[1L]]), groups[[1L]]), rows_to_carry, 1000, 1e4), use.names = FALSE)
  leaving <- fit$data$points[[ends[1L]]][rows, , drop = FALSE]
  arrived <- carry_points(fit, leaving, fit$times[ends[1L]], fit$times[ends[2L]])[[1L]]
  hosts <- fit$data$points[[ends[2L]]]
  spreads <- within_spreads(fit$data)
  spreads[spreads == 0] <- 1
  blur <- function(points) points + normal_matrix(nrow(points), ncol(points), 1e-3) * by_column(spreads, points)
  hosts <- blur(hosts)
  metric <- label_metric(hosts, groups[[2L]], spreads)
  nearest <- nearest_rows(hosts %*% metric, blur(arrived) %*% metric, neighbours)$rows
  votes <- matrix(masses[[2L]][nearest], neighbours)
  votes <- votes * by_column(masses[[1L]][rows] / colSums(votes), votes)
  pairs <- list(rep(groups[[1L]][rows], each = neighbours), groups[[2L]][as.vector(nearest)])
  proportions(tapply(as.vector(votes), pairs, sum, default = 0), 1L)
}

# The shares as a matrix of origins x fates, or NULL once the frame has lost what that needs.
share_table <- function(x) {
  if (!all(c("origin", "fate", "share") %in% names(x)) || nrow(x) == 0L) return(NULL)
  tapply(x$share, list(origin = factor(x$origin), fate = factor(x$fate)), sum)
}

#' @export
print.mongeflow_transitions <- function(x, digits = 3L, ...) {
  shares <- share_table(x)
  if (is.null(shares) || anyNA(shares) || ncol(x) > 3L) return(NextMethod())
  if (isFALSE(attr(x, "forwards"))) names(dimnames(shares)) <- c("origin (later)", "fate (earlier)")
  writeLines(strwrap(attr(x, "heading")))
  print(round(shares, digits), ...)
  invisible(x)
}

#' @rdname transitions
#' @param x A result of `transitions()`. The plot joins the groups by ribbons as wide as the mass that moves, with the
#'   earlier time on the left.
#' @param ... Arguments for [plot.default()], such as `main`.
#' @export
plot.mongeflow_transitions <- function(x, ...) {
  check_finding(x, c("origin", "fate", "share"))
  shares <- share_table(x)
  sizes <- attr(x, "sizes")
  sizes <- if (is.null(sizes)) 1 else sizes[match(rownames(shares), names(sizes))]
  flows <- proportions(replace(shares, is.na(shares), 0) * sizes)
  sides <- if (isFALSE(attr(x, "forwards"))) 1:0 else 0:1
  room <- min(max(graphics::strwidth(unlist(dimnames(flows)), "inches")) / graphics::par("pin")[1L] + 0.03, 0.35)
  margin <- room / (1 - 2 * room)
  defaults <- list(axes = FALSE, xlab = "", ylab = "", main = attr(x, "heading"), ylim = c(1, 0))
  open_plot(c(-margin, 1 + margin), c(1, 0), defaults, list(...))
  draw_ribbons(flows, sides)
  if (!is.null(attr(x, "ends"))) graphics::mtext(attr(x, "ends"), 1L, 0.5, at = sides, cex = graphics::par("cex"))
  invisible(x)
}

# Where each of a stack of blocks starts, when they fill 85% of the height and gaps take the rest.
block_starts <- function(heights) {
  count <- length(heights)
  cumsum(heights) - heights + if (count == 1L) 0.075 else 0.15 * (seq_len(count) - 1) / (count - 1)
}

draw_ribbons <- function(flows, sides) {
  flows <- 0.85 * flows
  heights <- list(rowSums(flows), colSums(flows))
  starts <- lapply(heights, block_starts)
  colours <- group_colours(nrow(flows))
  along <- seq(0, 1, length.out = 40L)
  for (cell in which(flows > 0)) {
    i <- (cell - 1L) %% nrow(flows) + 1L
    j <- (cell - 1L) %/% nrow(flows) + 1L
    ends <- c(starts[[1L]][i] + sum(flows[i, seq_len(j - 1L)]), starts[[2L]][j] + sum(flows[seq_len(i - 1L), j]))
    edge <- ends[1L] + diff(ends) * along^2 * (3 - 2 * along)
    draw_band(sides[1L] + diff(sides) * along, edge, edge + flows[cell], translucent(colours[i], 0.45))
  }
  for (k in 1:2) {
    fill <- if (k == 1L) colours else "grey40"
    graphics::rect(sides[k] - 0.015, starts[[k]], sides[k] + 0.015, starts[[k]] + heights[[k]], col = fill, border = NA)
    graphics::text(
      sides[k] + 0.02 * (sides[k] - 0.5), starts[[k]] + heights[[k]] / 2, dimnames(flows)[[k]],
      pos = 2L + 2L * sides[k], cex = 0.9, xpd = NA
    )
  }
}
