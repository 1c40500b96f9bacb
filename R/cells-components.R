# Principal components share one unit, and their sizes carry meaning: scaling each to one spread would let the noise of
# the last outweigh the first.

# Whether a list of samples holds such scores in columns that are only numbered. Scores fall in variance from one column
# to the next. Each test has a chance of at most 1 in 1,000 of passing by luck:
# that the variances are nearly in order, which survives taking a subset of the rows and needs seven columns; or that
# the first two columns are uncorrelated to within a thousandth of the standard error.
looks_like_components <- function(points, schema) {
  numbered <- !isTRUE(schema$named) || length(unique(sub("[0-9]+$", "", schema$names))) == 1L
  if (!numbered || ncol(points[[1L]]) < 2L) return(FALSE)
  # More rows than these would not change the order of the variances.
  pooled <- do.call(rbind, lapply(points, thin_rows, ceiling(5000 / length(points))))
  spreads <- apply(pooled, 2L, stats::sd)
  count <- length(spreads)
  if (!all(is.finite(spreads), spreads > 0) || which.max(spreads) != 1L) return(FALSE)
  if (count >= 7L) {
    return(stats::cor.test(rank(spreads, ties.method = "first"), seq_len(count), "less", "kendall")$p.value < 1e-3)
  }
  if (is.unsorted(-spreads)) return(FALSE)
  total <- function(summary) Reduce(`+`, lapply(points, summary))
  rows <- total(nrow)
  products <- total(crossprod) - tcrossprod(total(colSums)) / rows
  isTRUE(abs(products[2L]) / prod(spreads[1:2]) / sqrt(rows) < 1e-3)
}
