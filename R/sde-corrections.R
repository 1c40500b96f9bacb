# The maps that take what the equation leaves, at the end of each interval, to the snapshot there.

fit_correction <- function(plain, points, weights) {
  # A search for bounds and relations that has found none need not be repeated.
  support <- if (check_support(plain$support) && is.null(plain[["groups"]])) "continuous" else plain$support_given
  inputs <- learn_map_inputs(points, weights, support, plain$schema, plain$scale, plain$control, 1:2, FALSE)
  c(transform_fields(inputs), list(maps = fit_map_pair(inputs, plain$control)))
}

# Each is fitted to particles that have come through those before it, so that their errors do not add up. Where given
# groups change their shares, particles make way for those that the next snapshot needs.
fit_corrections <- function(fit, points, weights) {
  # Enough to add little to the snapshots' own noise, up to where a map's errors are no longer seen.
  count <- as.integer(clamp(4 * mean(fit$sizes), c(2000, 5000)))
  report <- progress_listener("Matching the snapshots")
  shares <- if (!is.null(fit$schema[["given"]])) plain_generations(fit$plain, count, fit$times, NULL, FALSE)
  rows <- if (is.null(shares)) first_draws(fit, count) else shares[[1L]]$rows
  fit$corrections <- vector("list", length(fit$times) - 1L)
  for (k in seq_along(fit$corrections)) {
    born <- if (!is.null(shares)) which(shares[[k + 1L]]$lines != shares[[k]]$lines)
    if (length(born) > 0L) rows[born, ] <- draws_like(fit, take_rows(shares[[k + 1L]]$rows, born), k)
    follow <- function(rows) {
      change <- trusted_changes(fit, rows, fit$times[k], fit$times[k + 1L])[[1L]]
      arrived <- with_numbers(fit, rows, continuous_part(fit, rows, k), change)
      list(rows = list(arrived), log_weights = list(log_weights(fit$dynamics, change)))
    }
    rows <- next_generations(fit, new_generation(rows), follow)[[1L]]$rows
    fit$corrections[[k]] <- fit_correction(fit$plain, list(rows, points[[k + 1L]]), list(NULL, weights[[k + 1L]]))
    rows <- corrected_rows(fit, k, rows)
    report(k / length(fit$corrections))
  }
  fit$corrections
}
