#' Interpolate paths in time
#'
#' Joins each path's observed positions by a spline, and gives its position or velocity at any time. This is the
#' interpolator that [dppmm()] uses between snapshots, for paths whose pairing is already known.
#'
#' Every kind passes through the observations, and a path observed twice is straight.
#'
#' * `"linear"` joins the observations by straight chords. The velocity at an observed time is that of the chord that
#'   starts there, or at the last time that of the one that ends there.
#' * `"natural"` is the cubic spline of least squared acceleration. It carries the speed of a short interval into a long
#'   one, and can overshoot wildly when times are uneven.
#' * `"capped"`, the default, slows that spline's velocity at each observed time to at most twice the speed of the
#'   slower chord there.
#' * `"adaptive"` is capped too, but first divides the squared acceleration in each interval by the speed of its chord.
#'   So a path turns and changes speed where it is fast, and a burst does not make the calm stretches beside it ring.
#'   Try it when movement comes in bursts.
#'
#' @param x A data frame with one row for each path at each of its times, in any order, such as [simulate()] gives for a
#'   [dppmm()] fit. Paths may be observed at different times. Or a list of matrices or data frames, one for each time,
#'   in which row `i` always belongs to path `i`.
#' @param times The times wanted: numbers, or dates and durations like those of `x`. By default, every observed time.
#' @param id For a data frame, the name of the column that identifies the path.
#' @param time For a data frame, the name of the column of times. For a list, one time for each entry; by default, the
#'   list's names.
#' @param variables For a data frame, the names of the columns to interpolate. By default, all the others, except that
#'   a text or factor column that never changes within a path is copied to the result as a label.
#' @param spline One of `"capped"`, `"adaptive"`, `"natural"` and `"linear"`.
#' @param type `"position"`, or `"velocity"` for the change in each unit of time: a day for `Date`, a second for
#'   `POSIXct`.
#' @param scale One positive number for each variable: the units in which speed is measured. The default is a
#'   robust standard deviation, so that results do not depend on the variables' units.
#' @param extrapolate If `TRUE`, each path continues in a straight line before its first observation and after its
#'   last, and a path observed once stands still. If `FALSE`, a path is `NA` outside its own times, and a time outside
#'   those of all paths is an error.
#'
#' @return A data frame with a row for each path at each of `times`, in order of time and then of path. Its columns are
#'   `.id`, `.time`, the variables and any labels. `.id` and `.time` keep the classes that they have in `x`.
#'
#' @references Chewi, S., Clancy, J., Le Gouic, T., Rigollet, P., Stepaniants, G. and Stromme, A. (2021). Fast and
#'   smooth interpolation on Wasserstein space. *Proceedings of AISTATS*.
#'
#' @examples
#' # Growth in grams a day. Chicks that left the study are NA.
#' growth <- transport_spline(ChickWeight, c(5, 15), id = "Chick", time = "Time", type = "velocity")
#' aggregate(weight ~ Diet + .time, growth, mean)
#'
#' # Two points, seen at three times.
#' seen <- list(cbind(a = 0:1, b = 0), cbind(a = 1:2, b = 1), cbind(a = 2:3, b = 0))
#' transport_spline(seen, c(0.5, 2), time = c(0, 1, 3))
#' @export
transport_spline <- function(x, times = NULL, id = ".id", time = ".time", variables = NULL,
                             spline = c("capped", "adaptive", "natural", "linear"), type = c("position", "velocity"),
                             scale = NULL, extrapolate = FALSE) {
  spline <- check_choice(spline)
  velocity <- check_choice(type) == "velocity"
  extrapolate <- check_flag(extrapolate)
  paths <- if (is.list(x) && !is.data.frame(x)) {
    if (!missing(id) || !is.null(variables)) {
      stop_mongeflow("argument", "`id` and `variables` name columns of a data frame, but `x` is a list.")
    }
    read_path_list(x, if (!missing(time)) time)
  } else {
    read_path_frame(x, id, time, variables)
  }
  observed <- sort(unique(paths$knots))
  if (length(observed) < 2L) {
    stop_mongeflow("size", "every row is at time ", format_times(observed, paths$clock), ". Two times are needed.")
  }
  times <- if (is.null(times)) observed else read_times(times, paths$clock, observed, extrapolate)
  check_output_size(length(paths$ids) * as.double(length(times)), ncol(paths$points))
  query <- spline_query(times, spline, velocity, speed_units(scale, paths$points))
  path_frame(.Call(C_interpolate_ragged, paths$points, paths$knots, paths$starts, query), paths, times, extrapolate)
}

speed_units <- function(scale, points) {
  if (is.null(scale)) return(robust_scaling(list(points))$scale)
  if (!is.numeric(scale) || !length(scale) %in% c(1L, ncol(points)) || !all(is.finite(scale) & scale > 0)) {
    stop_argument("scale", paste0("a positive number for each variable (", ncol(points), ")"), scale)
  }
  if (is.null(names(scale))) return(rep_len(scale, ncol(points)))
  absent <- setdiff(colnames(points), names(scale))
  if (length(absent) > 0L) stop_mongeflow("argument", "`scale` has names, but none for ", backtick(absent), ".")
  scale[colnames(points)]
}

path_frame <- function(values, paths, times, extrapolate) {
  first <- paths$knots[utils::head(paths$starts, -1L) + 1L]
  last <- paths$knots[paths$starts[-1L]]
  for (k in seq_along(times)[!extrapolate]) {
    unseen <- times[k] < first | times[k] > last
    if (any(unseen)) values[[k]][unseen, ] <- NA
  }
  result <- long_frame(values, times, paths$clock, list(names = colnames(paths$points)))
  path <- result$.id
  result$.id <- paths$ids[path]
  result[names(paths$labels)] <- lapply(paths$labels, `[`, path)
  result
}
