# Penalised Gauss-Newton steps, with penalties and residual variances set by MacKay's evidence updates.
#
# `shoot(parameters, free)` gives a matrix of residuals with a column for each interval and, unless `free` is NULL, the
# transposed Jacobian of each column. `kinds` numbers the residuals of an interval that share a variance: 1 for means,
# 2 for shapes. Sampling noise alone gives a variance of 1, and none is taken to be less.

# The linear model of the residuals about the current parameters.
linearise <- function(shot, kinds) {
  jacobian <- do.call(cbind, shot$jacobians)
  kind <- rep_len(kinds, ncol(jacobian))
  lapply(1:2, function(k) {
    part <- jacobian[, kind == k, drop = FALSE]
    residuals <- shot$residuals[kind == k]
    list(gram = tcrossprod(part), gradient = drop(part %*% residuals), squares = sum(residuals^2), count = ncol(part))
  })
}

# The Gauss-Newton step, shortened by `damping`, and the posterior covariance.
penalised_step <- function(parts, state, prior, damping = 0, covariance = FALSE) {
  penalty <- 1 / state$variance[state$free]
  hessian <- parts[[1L]]$gram / state$misfit[1L] + parts[[2L]]$gram / state$misfit[2L]
  diag(hessian) <- diag(hessian) * (1 + 1e-11) + penalty + damping / prior$variance[state$free]
  gradient <- parts[[1L]]$gradient / state$misfit[1L] + parts[[2L]]$gradient / state$misfit[2L] +
    penalty * (state$parameters - prior$mean)[state$free]
  root <- chol(hessian)
  step <- -backsolve(root, backsolve(root, gradient, transpose = TRUE))
  list(step = step, root = root, covariance = if (covariance) chol2inv(root))
}

update_evidence <- function(parts, state, prior) {
  found <- penalised_step(parts, state, prior, covariance = TRUE)
  for (k in 1:2) {
    part <- parts[[k]]
    left <- part$squares + sum(found$step * (2 * part$gradient + part$gram %*% found$step))
    used <- sum(found$covariance * part$gram) / state$misfit[k]
    # The step may not do all that it promises, so the variance falls only by degrees.
    state$misfit[k] <- max((left + 1) / (max(part$count - used, 0) + 1), 1, state$misfit[k] / opt("fall", 4))
  }
  free <- which(state$free)
  state$degrees[free] <- pmax(1 - diag(found$covariance) / state$variance[free], 0)
  squares <- ((state$parameters - prior$mean)[free] + found$step)^2
  learnt <- !is.na(prior$block[free])
  block <- prior$block[free][learnt]
  if (any(learnt)) {
    sums <- rowsum(cbind(squares, state$degrees[free])[learnt, , drop = FALSE], block, reorder = FALSE)
    wanted <- (sums[, 1L] / (sums[, 2L] + 1e-12))[match(block, unique(block))]
    before <- state$variance[free[learnt]]
    state$variance[free[learnt]] <- pmin(pmax(wanted, before / 10), before * 10, 100 * prior$variance[free[learnt]])
  }
  state
}

# A block that the data have switched off is left out of the remaining steps.
drop_idle_blocks <- function(state, prior) {
  idle <- stats::ave(state$degrees, prior$block, FUN = sum) < opt("idle", 0.05) & prior$optional &
    state$variance < prior$variance / 100
  state$free[idle] <- FALSE
  state$parameters[idle] <- prior$mean[idle]
  state$degrees[idle] <- 0
  state
}

penalised_loss <- function(residuals, kinds, state, prior) {
  loss <- sum(residuals^2 / state$misfit[kinds]) + sum(((state$parameters - prior$mean)^2 / state$variance)[state$free])
  if (is.finite(loss)) loss else Inf
}

# Levenberg's damping rises until the loss falls.
take_step <- function(shoot, parts, residuals, kinds, state, prior) {
  before <- penalised_loss(residuals, kinds, state, prior)
  for (attempt in 1:8) {
    trial <- state
    step <- penalised_step(parts, state, prior, state$damping)$step
    trial$parameters[state$free] <- state$parameters[state$free] + step / attempt
    trial$gain <- before - penalised_loss(shoot(trial$parameters)$residuals, kinds, trial, prior)
    if (trial$gain >= 0) return(replace(trial, "damping", state$damping / 10))
    state$damping <- max(10 * state$damping, 10)
  }
  replace(state, "gain", 0)
}

# -> the state: `parameters`, which are `free`, their prior `variance` and effective `degrees` of freedom, the two
# residual variances in `misfit`, and the last `shot` with the posterior `covariance` there.
estimate_parameters <- function(shoot, parameters, prior, kinds, report, most_steps = opt("steps", 25L)) {
  state <- list(
    parameters = parameters, free = prior$variance > 0, variance = prior$variance, degrees = 0 * parameters, damping = 0,
    gain = Inf
  )
  for (step in 0:most_steps) {
    shot <- shoot(state$parameters, state$free)
    parts <- linearise(shot, kinds)
    if (step == 0L) state$misfit <- vapply(parts, function(part) max(part$squares / part$count / 10, 1), 1)
    if (step == most_steps || state$gain < opt("tol", 1) && all(abs(log(state$misfit / before)) < 0.1)) break
    before <- state$misfit
    for (round in 1:opt("rounds", 2)) state <- update_evidence(parts, state, prior)
    state <- drop_idle_blocks(take_step(shoot, parts, shot$residuals, kinds, state, prior), prior)
    if (opt("trace", FALSE)) cat(step, "free", sum(state$free), "df", sum(state$degrees), "misfit", state$misfit, "actual", sapply(parts, function(p) p$squares/p$count), "gain", state$gain, "damp", state$damping, "\n")
    report(step / most_steps)
  }
  posterior <- penalised_step(parts, state, prior, covariance = TRUE)[c("root", "covariance")]
  c(state, posterior, list(shot = shot, parts = parts, steps = step))
}

# The parameters that the linear model gives without some `intervals`.
parameters_without <- function(state, intervals, kinds, prior) {
  fold <- list(jacobians = state$shot$jacobians[intervals], residuals = state$shot$residuals[, intervals])
  parts <- Map(function(all, own) Map(`-`, all, own), state$parts, linearise(fold, kinds))
  state$parameters[state$free] <- state$parameters[state$free] + penalised_step(parts, state, prior)$step
  state$parameters
}
