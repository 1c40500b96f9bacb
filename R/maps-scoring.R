# How a sample's values become the scores that its maps work on (src/transport/scoring.h).

# Margins bend each column in their own way, and so would blur a nearly exact straight relation. A column that the
# others nearly determine is therefore replaced by its residual, wherever that is clearly thinner than in the scores.
# Not so the `totalled` columns, whose relation is imposed afterwards.
# -> list(margins, shear)
sample_scoring <- function(points, weights, margins, totalled) {
  scoring <- list(margins = margins, shear = NULL)
  cols <- ncol(points)
  if (cols < 2L || cols > most_related_columns || nrow(points) < 4 * cols) return(scoring)
  rows <- points[seq.int(1, nrow(points), length.out = min(nrow(points), 256 + 4 * cols)), , drop = FALSE]
  spreads <- vapply(margins, `[[`, 1, "slope")
  standard <- (rows - rep(colMeans(rows), each = nrow(rows))) / rep(spreads, each = nrow(rows))
  related <- setdiff(determined_columns(standard), totalled)
  if (length(related) == 0L) return(scoring)
  regress <- function(x) stats::lm.fit(cbind(1, x[, -related, drop = FALSE]), x[, related, drop = FALSE])
  thickness <- function(fit) apply(as.matrix(fit$residuals), 2L, stats::mad)
  straight <- regress(standard)
  thinner <- 2 * thickness(straight) < thickness(regress(to_scores(rows, margins)))
  if (!any(thinner)) return(scoring)
  slopes <- as.matrix(straight$coefficients)[-1L, thinner, drop = FALSE]
  replaced <- related[thinner]
  shear <- diag(cols)
  shear[-related, replaced] <- -replace(slopes, is.na(slopes), 0) * outer(1 / spreads[-related], spreads[replaced])
  if (!all(is.finite(shear))) return(scoring)
  scoring$margins[replaced] <- fit_margins(points %*% shear[, replaced, drop = FALSE], weights)
  replace(scoring, "shear", list(shear))
}

# Removes the best determined of the `centred` columns for as long as the rest leave under 2% of its variance. A looser
# relation is thicker than the noise of the margins.
determined_columns <- function(centred) {
  products <- crossprod(centred)
  sds <- sqrt(diag(products))
  if (!all(is.finite(sds))) return(integer())
  varying <- sds > 0
  sds[!varying] <- 1
  precision <- chol2inv(chol(products / tcrossprod(sds) + diag(1e-10 + !varying, length(sds))))
  found <- integer()
  repeat {
    j <- which.max(diag(precision))
    if (precision[j, j] < 50 || j %in% found) return(found)
    found <- c(found, j)
    precision <- precision - tcrossprod(precision[, j]) / precision[j, j]
  }
}
