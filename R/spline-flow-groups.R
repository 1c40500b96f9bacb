# A flow with categories or given columns. Its network models the residuals of R/transform-condition.R, whose stages are
# fitted a snapshot at a time. Between two, a row takes the nearer one's map for the shape of its group, and then the
# blend of both snapshots' effects and curves, which act on each column alone. The `number_track` adds its offsets.

# The shape of each row's group, from the core's residuals if `outwards`. -> list(points, log_jacobian)
run_group_shapes <- function(fit, points, labels, stretch, outwards) {
  shapes <- fit$conditioning$samples[[if (stretch$share[1L] < 0.5) stretch$before else stretch$after]]$shapes
  run_shapes(shapes, find_leaves(fit$groups, shapes$tree, label_codes(fit$groups, labels)), points, outwards, !outwards)
}

# The conditioning stage without its maps.
columnwise_stage <- function(fit, stretch) {
  stage <- fit$conditioning
  for (k in c(stretch$before, stretch$after)) stage$samples[[k]]$shapes$maps <- NULL
  stage
}

blend_effects <- function(fit, shaped, labels, stretch, share = stretch$share) {
  at <- function(k) restore_effects(columnwise_stage(fit, stretch), fit$groups, shaped, labels, k)
  if (share[1L] == 0) at(stretch$before) else (1 - share) * at(stretch$before) + share * at(stretch$after)
}

# From the core's residuals to the numbers, on their continuous scale.
conditional_values <- function(fit, residuals, labels, stretch) {
  shaped <- run_group_shapes(fit, residuals, labels, stretch, TRUE)$points
  shift_rows(blend_effects(fit, shaped, labels, stretch), track_offsets(fit$number_track, stretch))
}

# The inverse of the columnwise part. -> list(points, log_slopes), both matrices
undo_effects <- function(fit, values, labels, stretch) {
  values <- shift_rows(values, -track_offsets(fit$number_track, stretch))
  shares <- rep_len(stretch$share, nrow(values))
  # The stage gives only the sum of its log slopes, so each column's comes from a central difference.
  blend <- function(z, rows) {
    step <- 1e-4 * pmax(abs(z), 1)
    at <- function(z) blend_effects(fit, z, labels[rows, , drop = FALSE], stretch, shares[rows])
    list(values = at(z), slopes = (at(z + step) - at(z - step)) / (2 * step))
  }
  ends <- lapply(unique(c(stretch$before, if (shares[1L] > 0) stretch$after)), function(k) {
    remove_effects(columnwise_stage(fit, stretch), fit$groups, values, labels, k)$points
  })
  invert_blend(blend, values, ends[[1L]], ends[[length(ends)]], shares)
}

# As track_scores(), given the rows' `labels`.
conditional_scores <- function(fit, points, labels, stretch) {
  undo <- function(values) undo_effects(fit, values, labels, stretch)
  undone <- cell_scores(points, fit$support, stretch$snapshot, undo)
  residuals <- run_group_shapes(fit, undone$points, labels, stretch, FALSE)
  scores <- track_scores(fit$track, residuals$points, list(continuous = TRUE), stretch)
  list(points = scores$points, log_jacobian = undone$log_jacobian + residuals$log_jacobian + scores$log_jacobian)
}

# For each of the first rows, one of the second that equals it and that no other has taken, or NA.
pair_equal_rows <- function(first, second) {
  cells <- distinct_rows(rbind(first, second))$cells
  numbered <- function(cells) cbind(as.double(cells), replace(cells, order(cells), sequence(tabulate(cells))))
  match_rows(numbered(cells[seq_len(nrow(first))]), numbered(cells[nrow(first) + seq_len(nrow(second))]))
}

# Labels for `count` slots at each of `times`, with that time's own shares. From one time to the next, as many slots as
# can keep all their labels, and then as many their given ones. Any other is taken over by a new line.
# -> list(labels, lines), each by time
follow_labels <- function(groups, count, times, given) {
  labels <- lapply(times, function(time) draw_labels(groups, count, time, given))
  lines <- rep(list(seq_len(count)), length(times))
  for (t in if (count > 0L) seq_along(times)[-1L]) {
    partner <- rep(NA_integer_, count)
    for (columns in list(seq_along(groups$given), which(groups$given))) {
      open <- which(is.na(partner))
      unused <- setdiff(seq_len(count), partner)
      if (length(open) == 0L) break
      key <- function(k, rows) cbind(0, labels[[k]][rows, columns, drop = FALSE])
      partner[open] <- unused[pair_equal_rows(key(t - 1L, open), key(t, unused))]
    }
    born <- which(is.na(partner))
    partner[born] <- setdiff(seq_len(count), partner)
    labels[[t]] <- labels[[t]][partner, , drop = FALSE]
    lines[[t]] <- replace(lines[[t - 1L]], born, max(lines[[t - 1L]]) + seq_along(born))
  }
  list(labels = labels, lines = lines)
}
