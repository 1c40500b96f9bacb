# Learning and running the equation of a fit_sde() fit, its `dynamics`: list(columns, space, field, equations,
# parameters, ...). Rows have the schema's columns. The equation moves the numbers that follow from no others, and reads
# those and the columns conditioned on.

# The columns conditioned on, with a dummy for each level of a category but its first, and then the moving ones.
dynamics_inputs <- function(rows, columns) {
  given <- Map(function(j, levels) {
    if (levels == 0L) rows[, j] else outer(rows[, j], seq_len(levels)[-1L], `==`)
  }, columns$given, columns$levels)
  moving <- if (identical(columns$moving, seq_len(ncol(rows)))) rows else rows[, columns$moving, drop = FALSE]
  if (length(given) == 0L) moving else do.call(cbind, c(given, list(moving)))
}

row_states <- function(dynamics, rows) to_states(dynamics_inputs(rows, dynamics$columns), dynamics$space)

# A first idea of the motion, from thirds of the intervals along paths of the dppmm() fit `plain`.
# -> list(rows, states, times, velocities: of the states, per median interval; each: the number of paths)
plain_velocities <- function(plain, columns, space, each = 32L) {
  times <- time_grid(plain$times, 3L * (length(plain$times) - 1L))
  drawn <- draw_points(plain, each, times)
  rows <- do.call(rbind, drawn)
  lines <- attr(drawn, "lines") %||% matrix(0L, each, length(times))
  from <- which(lines[, -1L] == lines[, -length(times)])
  to <- from + each
  times <- rep(times, each = each)
  change <- rows[to, columns$moving, drop = FALSE] - rows[from, columns$moving, drop = FALSE]
  states <- row_states(list(columns = columns, space = space), rows)
  list(
    rows = move_rows(rows[from, , drop = FALSE], change / 2, columns), times = (times[from] + times[to]) / 2,
    states = (states[from, , drop = FALSE] + states[to, , drop = FALSE]) / 2, each = each,
    velocities = (states[to, , drop = FALSE] - states[from, , drop = FALSE]) * space$unit / (times[to] - times[from])
  )
}

# All that the estimate needs of the snapshots. `growth` is list(learnt, log_sizes, rates).
shooting_problem <- function(points, weights, plain, columns, growth, most) {
  times <- plain$times
  inputs <- lapply(points, function(rows) winsorise(unname(dynamics_inputs(rows, columns))))
  fixed <- ncol(inputs[[1L]]) - length(columns$moving)
  # Units and axes need no more rows than this.
  few <- lapply(seq_along(inputs), function(k) cloud_moments(thin_rows(inputs[[k]], 2000L, weights[[k]])))
  space <- state_space(few, fixed, times, most, fixed + which(columns$moving %in% columns$shared))
  design <- lmoment_design(fixed, moving_count(space))
  targets <- lapply(seq_along(inputs), function(k) snapshot_target(to_states(inputs[[k]], space), weights[[k]], design))
  chosen <- function(values) Map(function(x, target) take_rows(cbind(x), target$rows), values, targets)
  list(
    columns = columns, space = space, design = design, targets = targets, times = times, growth = growth,
    durations = diff(times) / space$unit, moving = fixed + seq_len(moving_count(space)), rows = chosen(points),
    particles = do.call(rbind, lapply(targets, `[[`, "particles")), rates = unlist(chosen(growth$rates)),
    guide = plain_velocities(plain, columns, space), kinds = c(pmin(design$orders, 2L), if (!is.null(growth)) 2L),
    centres = do.call(rbind, lapply(seq_along(inputs), function(k) weighted_means(inputs[[k]], weights[[k]])))
  )
}

# A field with its first diffusion and, where the rates of growth are given, their regression on its features.
# -> list(field, prior)
first_field <- function(problem, basis) {
  field <- new_field(problem$particles, length(problem$moving), !is.null(problem$growth), basis)
  field$level <- first_levels(problem$targets, problem$moving)
  prior <- field_prior(field, basis)
  if (is.null(problem$rates)) return(list(field = field, prior = prior))
  last <- ncol(field$coefficients)
  rates <- problem$rates * problem$space$unit
  field$coefficients[, last] <- regress_on_field(field, prior, last, problem$particles, rates, 0.01)
  prior$variance[seq(last, length(field$coefficients), last)] <- 0
  list(field = field, prior = prior)
}

# -> list(field, prior, shoot, intervals, state)
estimate_field <- function(problem, intervals, basis, report) {
  model <- first_field(problem, basis)
  guide <- problem$guide
  # The first velocities are taken to be good to about a quarter of a standard deviation an interval.
  model$field$coefficients[, seq_along(problem$moving)] <- regress_on_field(
    model$field, model$prior, seq_along(problem$moving), guide$states, guide$velocities[, problem$moving, drop = FALSE],
    guide$each / 4^2
  )
  shoot <- function(parameters, free = NULL, which = TRUE) {
    shoot_field(with_parameters(model$field, parameters), intervals[which], problem$design, free)
  }
  state <- estimate_parameters(shoot, field_parameters(model$field), model$prior, problem$kinds, report)
  c(model, list(shoot = shoot, intervals = intervals, state = state))
}

# The basis with most evidence. With many columns the second is dear, and is tried only if the first leaves more than
# noise.
estimate_drift <- function(problem, report) {
  counts <- interval_steps(problem$space)
  intervals <- shot_intervals(problem$targets, problem$durations, counts, problem$design, problem$growth$log_sizes)
  bases <- drift_bases(ncol(problem$particles), length(problem$moving))
  best <- estimate_field(problem, intervals, bases[[1L]], function(share) report(share / length(bases)))
  if (length(bases) == 1L || ncol(problem$particles) > 4L && max(best$state$misfit) < 1.2) return(best)
  other <- estimate_field(problem, intervals, bases[[2L]], function(share) report((1 + share) / 2))
  if (isTRUE(other$state$evidence > best$state$evidence)) other else best
}

# Pairs of opposite draws from the posterior, as changes to the parameters.
posterior_draws <- function(state, pairs = 12L) {
  changes <- matrix(0, length(state$parameters), pairs)
  changes[state$free, ] <- backsolve(state$root, normal_matrix(sum(state$free), pairs))
  cbind(changes, -changes)[, rep(seq_len(pairs), each = 2L) + c(0L, pairs)]
}

# How far a learnt drift may take each moving column: to a quarter of the data's range beyond it, and in a forecast on
# from there at twice the fastest that a snapshot's edge has moved. -> rows for the lower and upper limits and the speed
drift_reach <- function(problem) {
  columns <- lapply(problem$rows, function(rows) winsorise(rows[, problem$columns$moving, drop = FALSE]))
  ends <- apply(do.call(rbind, columns), 2L, range)
  steps <- function(summary) abs(diff(do.call(rbind, lapply(columns, apply, 2L, summary))))
  speeds <- apply((steps(mean) + 2 * steps(stats::sd)) / pmax(diff(problem$times), problem$space$unit / 2), 2L, max)
  rbind(ends + c(-1, 1) * by_column(diff(ends) / 4, ends), 2 * speeds)
}

learn_dynamics <- function(points, weights, plain, columns, growth, equations) {
  most <- if (is.null(equations)) most_moving_columns else Inf
  problem <- shooting_problem(points, weights, plain, columns, growth, most)
  report <- progress_listener("Learning the drift")
  found <- if (is.null(equations)) estimate_drift(problem, report) else estimate_equations(problem, equations, report)
  state <- found$state
  dynamics <- list(
    columns = columns, space = problem$space, field = found$field, equations = found$equations,
    parameters = state$parameters, draws = posterior_draws(state), misfit = state$misfit, degrees = sum(state$degrees),
    reach = if (is.null(equations)) drift_reach(problem),
    relative_growth = !is.null(growth) && is.null(growth$rates) && all(is.na(diff(growth$log_sizes)))
  )
  dynamics <- c(dynamics, held_out_evidence(problem, found, dynamics))
  if (dynamics$relative_growth) {
    last <- ncol(found$field$coefficients)
    rates <- field_features(problem$particles, found$field) %*% current_field(dynamics)$coefficients[, last]
    dynamics$parameters[last] <- dynamics$parameters[last] - mean(rates)
  }
  dynamics
}

current_field <- function(dynamics) with_parameters(dynamics$field, dynamics$parameters)

has_growth <- function(dynamics) ncol(dynamics$field$coefficients) > length(dynamics$field$level)

# The drift of each moving column and then any growth, per unit of time.
dynamics_rates <- function(dynamics, rows, times) {
  if (!is.null(dynamics$equations)) return(equation_rates(dynamics, rows, times))
  in_data_units(field_rates(dynamics, rows), dynamics)
}

field_rates <- function(dynamics, rows) {
  field <- current_field(dynamics)
  field_features(row_states(dynamics, rows), field) %*% field$coefficients / dynamics$space$unit
}

in_data_units <- function(changes, dynamics) {
  if (!has_growth(dynamics)) return(changes %*% dynamics$space$outward)
  cbind(changes[, -ncol(changes), drop = FALSE] %*% dynamics$space$outward, changes[, ncol(changes)])
}

# Runs each row from its time `from` to its time `to`; backwards, there is no noise.
# -> the change in each moving column, and then with growth that in the log weight
run_dynamics <- function(dynamics, rows, from, to) {
  durations <- rep_len((to - from) / dynamics$space$unit, nrow(rows))
  steps <- max(step_counts(dynamics$space, from, to, dynamics$equations$steps %||% 6L), 1L)
  if (!is.null(dynamics$equations)) {
    noise <- function(step) normal_matrix(nrow(rows), length(dynamics$columns$moving))
    return(run_equations(dynamics, rows, from, durations, steps, noise))
  }
  plan <- list(durations = durations, steps = steps, threads = thread_count())
  in_data_units(.Call(C_push_points, row_states(dynamics, rows), current_field(dynamics), plan), dynamics)
}

# `rows` after a `change` from run_dynamics(). Columns that follow from others keep to their relation.
move_rows <- function(rows, change, columns) {
  if (ncol(change) > length(columns$moving)) change <- change[, seq_along(columns$moving), drop = FALSE]
  if (length(columns$moving) == ncol(rows)) return(rows + change)
  rows[, columns$moving] <- rows[, columns$moving] + change
  rows[, columns$derived] <- rows[, columns$derived] + change %*% columns$slopes
  rows
}

# `rows` with their moving columns at those of `states`.
rows_at_states <- function(rows, states, dynamics) {
  space <- dynamics$space
  wanted <- states %*% space$outward + by_column(space$centre[space$fixed + seq_len(ncol(space$outward))], rows)
  move_rows(rows, wanted - rows[, dynamics$columns$moving], dynamics$columns)
}

# A diffusion of exp(-40) is lost in rounding.
without_diffusion <- function(dynamics) {
  dynamics$parameters[length(dynamics$field$coefficients) + seq_along(dynamics$field$level)] <- -40
  dynamics
}
