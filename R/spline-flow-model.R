# The spline flow's methods for the generics of R/model.R.

is_table_of <- function(x, rows, cols) is_finite_numbers(x, rows * cols) && identical(dim(x), c(rows, cols))

# Margins are checked in C, as they are read.
is_track <- function(track, count, cols) {
  is.list(track) && is.list(track[["margins"]]) && is_finite_numbers(track[["unit"]], cols) && all(
    length(track$margins) == count, vapply(track$margins, is.list, NA), lengths(track$margins) == cols, track$unit > 0,
    is_table_of(track[["centres"]], count, cols), is_table_of(track[["course"]], count, cols)
  )
}

is_whitening <- function(whitening, count, cols) {
  is.list(whitening) && is.list(whitening[["roots"]]) && length(whitening$roots) == count &&
    all(vapply(c(list(whitening[["axes"]]), whitening$roots), is_table_of, NA, cols, cols))
}

#' @export
open_model.spline_flow <- function(fit, arg = "fit") {
  fit <- check_fit(upgrade_fit(fit), c("times", "clock", "schema", "support", "control", "sizes", "free_columns"))
  read_times(restore_times(fit$times, fit$clock), fit$clock, fit$times)
  check_schema(fit$schema)
  check_conditioning(fit)
  cols <- fit$free_columns
  sound <- c(
    control = is.list(fit$control) && isTRUE(fit$control[["preset"]] %in% c("default", "full", "reduced")),
    sizes = is.integer(fit$sizes) && length(fit$sizes) == length(fit$times),
    free_columns = is.integer(cols) && isTRUE(cols %in% 0:most_flow_columns)
  )
  if (all(sound) && cols > 0L) {
    network <- if (is.list(fit[["network"]])) fit$network
    sound <- c(
      track = is_track(fit[["track"]], length(fit$times), cols),
      number_track = is.null(fit[["conditioning"]]) || is_track(fit[["number_track"]], length(fit$times), cols),
      whitening = is_whitening(fit[["whitening"]], length(fit$times), cols),
      network = is_finite_numbers(network[["parameters"]], length(network[["parameters"]])) &&
        is_number(network[["cols"]]) && network$cols %in% seq_len(cols)
    )
  }
  if (!all(sound)) stop_damaged(names(sound)[!sound][1L])
  fit
}

#' @export
refit_model.spline_flow <- function(fit, data) {
  fit_spline_flow(data, fit$support_given, as_control(fit$control, "spline_flow_control"))
}

#' @export
draw_points.spline_flow <- function(fit, count, times, given = NULL) {
  noise <- normal_matrix(count, fit$free_columns)
  followed <- if (!is.null(fit[["groups"]])) follow_labels(fit$groups, count, times, given)
  drawn <- lapply(seq_along(times), function(t) {
    stretch <- new_stretch(times[t], fit$times)
    rows <- list(points = noise, labels = followed$labels[[t]])
    if (length(noise) > 0L) {
      rows$points <- track_values(fit$track, noise_to_scores(fit, noise, stretch), stretch)
      if (!is.null(fit[["conditioning"]])) rows$points <- conditional_values(fit, rows$points, rows$labels, stretch)
    }
    decode_rows(fit, rows, stretch$snapshot)
  })
  structure(drawn, lines = if (max(unlist(followed$lines), 0L) > count) do.call(cbind, followed$lines))
}
