# Table I of Botvinick-Greenhouse, Yang and Maulik (2023). `dimensions` is the default, the least and the most. The
# drifts are in src/sde/systems.c.
sde_systems <- list(
  van_der_pol = list(
    dimensions = c(2, 2, 2), diffusion = 2.5e-3, horizon = function(d) 6,
    start = function(n, d) normal_cloud(n, c(1, 1), 0.05),
    parameter = list(damping = 1)
  ),
  ornstein_uhlenbeck = list(
    dimensions = c(3, 1, Inf), diffusion = 5e-2, horizon = function(d) 15,
    start = function(n, d) {
      x <- normal_cloud(n, rep(10, d), 0.05)
      x[, 1L] <- x[, 1L] - 20 * stats::rbinom(n, 1L, 0.5)
      x
    },
    parameter = list(rate = 0.1)
  ),
  lorenz_96 = list(
    dimensions = c(4, 4, Inf), diffusion = 5e-3, horizon = function(d) if (d == 4) 5 else 3.5,
    start = function(n, d) normal_cloud(n, c(4, numeric(d - 1)), 0.1),
    parameter = list(forcing = 2)
  )
)

normal_cloud <- function(n, centre, sd) matrix(stats::rnorm(n * length(centre), rep(centre, each = n), sd), n)

#' Simulate snapshots of a stochastic differential equation
#'
#' Follows `n` independent paths of \eqn{dX = v(X) dt + \sqrt{2D} dW}{dX = v(X) dt + sqrt(2 D) dW} and records them at
#' `times`. By default the rows of each snapshot are shuffled, which gives the unpaired data that [dppmm()] takes.
#'
#' As in the reference, every snapshot holds the same `n` individuals, reshuffled, so the snapshots are not independent
#' samples. Where that matters, as for [confint.dppmm()], take each snapshot from a separate call.
#'
#' The built-in systems have the settings of Table I in the reference.
#'
#' | `system` | Drift | Parameter | `dimension` | `diffusion` | Last time |
#' |---|---|---|---|---|---|
#' | `"van_der_pol"` | `x2`, `damping * (1 - x1^2) * x2 - x1` | `damping = 1` | 2 | 0.0025 | 6 |
#' | `"ornstein_uhlenbeck"` | `-rate * x` | `rate = 0.1` | 3, or any | 0.05 | 15 |
#' | `"lorenz_96"` | `(x[i+1] - x[i-2]) * x[i-1] - x[i] + forcing` | `forcing = 2` | 4 or more | 0.005 | 5 or 3.5 |
#'
#' Van der Pol starts from a normal law about (1, 1) with standard deviation 0.05. Ornstein-Uhlenbeck starts from an
#' equal mixture of two such laws, about (-10, 10, ..., 10) and (10, 10, ..., 10). Lorenz-96 starts about (4, 0, ..., 0)
#' with standard deviation 0.1, and runs to time 5 in four dimensions and to 3.5 in more.
#'
#' @param system The name of a built-in system, or a drift function. That takes a matrix with one row a point, and
#'   returns a matrix of velocities of the same size. If it has an argument called `time`, that receives the time.
#' @param n The number of paths, and so of rows in each snapshot. A table given as `start` sets it.
#' @param times At least two increasing numbers. Paths start at time 0, or at the first of `times` if that is negative.
#'   The default is 11 equally spaced times from 0 to the system's last time, which is 1 for a drift function.
#' @param ... The system's parameter, or further named arguments of the drift function.
#' @param dimension The number of variables. `start` sets it too.
#' @param diffusion \eqn{D}: a number that is not negative, or one for each variable. The default for a drift function
#'   is 0.5, which is standard Brownian noise.
#' @param start Where paths start: one point as a vector, a matrix or data frame with a row for each path, or a function
#'   of `n` that returns one. Its names become those of the variables. The default for a drift function is standard
#'   normal points.
#' @param paired If `TRUE`, rows keep their order and a column `.id` identifies the true paths.
#' @param steps The least number of integration steps between the start and the last time. Up to 100 times as many
#'   are taken where the drift changes too fast for them; a system that needs still more is an error.
#' @param method `"heun"`, a predictor-corrector scheme whose error in moments falls with the square of the step, or
#'   `"euler"` for the Euler-Maruyama scheme of the reference, whose error falls in proportion to it.
#' @param seed `NULL`, or a seed for [set.seed()] that leaves the caller's random numbers as they were.
#'
#' @return A data frame with `n` rows for each time. Its columns are `.id` if `paired`, then `time`, then the variables,
#'   by default `x1`, `x2` and so on.
#'
#' @references Botvinick-Greenhouse, J., Yang, Y. and Maulik, R. (2023). Generative modeling of time-dependent densities
#'   via optimal transport and projection pursuit. *Chaos*, 33. \doi{10.1063/5.0155783}
#'
#' @examples
#' snapshots <- simulate_sde("van_der_pol", n = 300, seed = 1)
#' plot(x2 ~ x1, snapshots, col = hcl.colors(11)[factor(time)], pch = 20, cex = 0.4)
#'
#' # Your own drift: particles fall from a ridge into two wells.
#' drift <- function(x) x - x^3
#' wells <- simulate_sde(drift, n = 500, times = 0:4, start = c(position = 0), diffusion = 0.05)
#' hist(wells$position[wells$time == 4], breaks = 30, main = NULL, xlab = "position at time 4")
#' @export
simulate_sde <- function(system = c("van_der_pol", "ornstein_uhlenbeck", "lorenz_96"), n = 1000, times = NULL, ...,
                         dimension = NULL, diffusion = NULL, start = NULL, paired = FALSE, steps = 200,
                         method = c("heun", "euler"), seed = NULL) {
  if (!is.function(system)) system <- check_choice(system)
  model <- if (is.function(system)) own_system else sde_systems[[system]]
  drift <- if (is.function(system)) own_drift(system, list(...)) else built_in_drift(system, list(...))
  n_given <- !missing(n)
  n <- check_count(n)
  paired <- check_flag(paired)
  # Heun's variance is within 2% up to a stiffness of 1/4. The user's own steps stand as long as they cannot overshoot.
  limit <- if (missing(steps)) 0.25 else 1
  steps <- check_count(steps)
  method <- check_choice(method)
  snapshots <- with_simulation_seed(seed, {
    x <- starting_points(model, start, n, n_given, dimension)
    times <- if (is.null(times)) seq(0, 10) * model$horizon(ncol(x)) / 10 else check_sde_times(times)
    check_output_size(as.double(nrow(x)) * length(times), ncol(x))
    diffusion <- check_diffusion(if (is.null(diffusion)) model$diffusion else diffusion, ncol(x))
    points <- solve_sde(x, drift, diffusion, times, steps, method, limit)
    if (!paired) for (k in seq_along(points)) points[[k]] <- take_rows(points[[k]], sample.int(nrow(x)))
    points
  })
  result <- long_frame(snapshots, times, list(kind = "numeric"), list(names = colnames(x)))
  names(result)[2L] <- "time"
  if (!paired) result$.id <- NULL
  result
}

own_system <- list(
  dimensions = c(NA, 1, Inf), diffusion = 0.5, horizon = function(d) 1,
  start = function(n, d) normal_cloud(n, numeric(d), 1)
)

check_parameters <- function(parameters, accepted) {
  unknown <- if (!"..." %in% accepted) setdiff(names(parameters), accepted)
  if (length(unknown) > 0L) do.call(check_dots_empty, parameters[unknown])
  if (sum(nzchar(names(parameters))) < length(parameters)) do.call(check_dots_empty, unname(parameters))
}

built_in_drift <- function(system, parameters) {
  usual <- sde_systems[[system]]$parameter
  check_parameters(parameters, names(usual))
  parameter <- check_number(c(parameters, usual)[[1L]], arg = names(usual))
  list(system = match(system, names(sde_systems)) - 1L, parameter = parameter)
}

# The user's drift as a function of the points and the time.
own_drift <- function(drift, parameters) {
  accepted <- names(formals(args(drift)))[-1L]
  check_parameters(parameters, accepted)
  timed <- "time" %in% accepted
  function(x, time) {
    velocity <- do.call(drift, c(list(quote(x)), if (timed) list(time = time), lapply(parameters, enquote)))
    check_velocity(velocity, x)
  }
}

check_velocity <- function(velocity, x) {
  if (is.data.frame(velocity)) velocity <- as.matrix(velocity)
  if (!is.numeric(velocity) || length(velocity) != length(x) || (is.matrix(velocity) && nrow(velocity) != nrow(x))) {
    given <- if (is.matrix(velocity)) paste(dim(velocity), collapse = " x ") else describe(velocity)
    stop_mongeflow(
      "argument", "the drift must return a ", nrow(x), " x ", ncol(x), " matrix with one row a point, not ", given, "."
    )
  }
  as.double(velocity)
}

check_sde_times <- function(times) {
  if (!is.numeric(times) || length(times) < 2L || !all(is.finite(times)) || is.unsorted(times, strictly = TRUE)) {
    stop_argument("times", "at least two finite, increasing numbers", times)
  }
  as.double(times)
}

check_diffusion <- function(diffusion, d) {
  if (!is.numeric(diffusion) || !length(diffusion) %in% c(1L, d) || !all(is.finite(diffusion) & diffusion >= 0)) {
    stop_argument("diffusion", "a number that is not negative, or one for each variable", diffusion)
  }
  as.double(diffusion)
}

# -> a sample from read_sample().
read_start <- function(start, n, n_given) {
  if (is.function(start)) {
    start <- start(n)
    n_given <- TRUE
  } else if (is.atomic(start) && length(dim(start)) < 2L) {
    check_output_size(n, length(start))
    start <- matrix(start, n, length(start), byrow = TRUE, dimnames = list(NULL, names(start)))
  }
  sample <- read_sample(start, arg = "start")
  sample$points <- numeric_points(sample)
  if (n_given && nrow(sample$points) != n) {
    stop_mongeflow("size", "`start` gives ", nrow(sample$points), " rows, but `n` is ", n, ".")
  }
  check_unreserved(sample$schema$names, c(".id", "time"))
  sample
}

check_dimension <- function(dimension, model) {
  if (is.null(dimension)) dimension <- model$dimensions[1L]
  if (identical(dimension, NA_real_)) stop_mongeflow("argument", "a drift function needs `start` or `dimension`.")
  check_count(dimension, model$dimensions[2L], min(model$dimensions[3L], size_limits[["columns"]]), "dimension")
}

starting_points <- function(model, start, n, n_given, dimension) {
  if (is.null(start)) {
    dimension <- check_dimension(dimension, model)
    check_output_size(n, dimension)
    sample <- list(points = model$start(n, dimension))
  } else {
    sample <- read_start(start, n, n_given)
    dimension <- check_dimension(if (is.null(dimension)) ncol(sample$points) else dimension, model)
  }
  x <- sample$points
  if (ncol(x) != dimension) {
    stop_mongeflow("size", "`start` has ", ncol(x), " columns, but `dimension` is ", dimension, ".")
  }
  if (!isTRUE(sample$schema$named)) colnames(x) <- paste0("x", seq_len(dimension))
  x
}

# Each interval is cut into equal steps, so that every time is met exactly. -> list(snapshots: one matrix a time;
# stiffness: the step times the fastest column's rate of change, or Inf; size: the largest value; end: the time reached)
integrate_sde <- function(start, drift, diffusion, times, steps, method) {
  x <- start
  edges <- c(min(0, times[1L]), times)
  counts <- ceiling(steps * diff(edges) / diff(range(edges)) * (1 - 1e-9))
  snapshots <- vector("list", length(times))
  moves <- changes <- 0
  for (k in seq_along(times)) {
    step <- (edges[k + 1L] - edges[k]) / max(counts[k], 1)
    plan <- list(
      spreads = rep_len(sqrt(2 * diffusion * step), ncol(x)), start = edges[k], length = step, count = counts[k],
      corrected = method == "heun"
    )
    moved <- .Call(C_integrate_sde, x, drift, plan)
    if (moved$taken < counts[k]) return(list(stiffness = Inf, size = Inf, end = edges[k] + step * moved$taken))
    snapshots[[k]] <- x <- moved$points
    moves <- moves + moved$moves
    changes <- changes + moved$changes
  }
  stiffness <- if (all(is.finite(changes))) sqrt(max((changes / moves)[moves > 0], 0)) else Inf
  list(snapshots = snapshots, stiffness = stiffness, size = max(abs(unlist(lapply(c(list(start), snapshots), range)))))
}

# A drift that jumps or is random looks stiff at any step, yet its paths stay the same size.
is_only_rough <- function(run, finer) {
  finer$stiffness > run$stiffness / 2 && isTRUE(abs(log2(run$size / finer$size)) < 1)
}

# Takes more steps until the stiffness is at most `limit`, but at most a hundred times as many.
solve_sde <- function(x, drift, diffusion, times, steps, method, limit) {
  most <- min(100 * steps, .Machine$integer.max)
  run <- integrate_sde(x, drift, diffusion, times, steps, method)
  while (run$stiffness > limit && steps < most) {
    steps <- min(steps * min(3 * run$stiffness / limit, 30), most)
    finer <- integrate_sde(x, drift, diffusion, times, steps, method)
    if (is_only_rough(run, finer)) return(run$snapshots)
    run <- finer
  }
  if (run$stiffness <= max(limit, 1)) return(run$snapshots)
  stop_mongeflow(
    "diverged", "with ", format_count(ceiling(steps)), " steps, the paths are ",
    if (is.null(run$end)) "unstable" else paste("no longer finite after time", signif(run$end, 3)),
    ". Raise `steps`, or check that the drift is finite and does not explode."
  )
}
