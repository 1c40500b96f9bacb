# Stated limits (see ?mongeflow-data), and warnings for samples too thin to trust.

size_limits <- c(rows = 1e9, columns = 1e4, snapshots = 1e4, levels = 1e4, output = 1e9)

small_snapshot <- 20

check_size <- function(count, what, holder, advice = "") {
  if (count <= size_limits[[what]]) return(invisible())
  stop_mongeflow(
    "limit", holder, " has ", format_count(count), " ", what, "; the limit is ", format_count(size_limits[[what]]), ".",
    advice
  )
}

check_data_size <- function(rows, cols, arg) {
  check_size(rows, "rows", backtick(arg))
  check_size(cols, "columns", backtick(arg), " Give one observation a row, and reduce wide data first, as by prcomp().")
}

check_model_columns <- function(schema, most, model) {
  if (length(schema$names) <= most) return(invisible())
  stop_mongeflow(
    "limit", "the data have ", format_count(length(schema$names)), " columns; the limit for ", model, " is ",
    format_count(most), ". Reduce them first, as by prcomp()."
  )
}

check_output_size <- function(rows, cols) {
  if (as.double(rows) * max(cols, 1) <= size_limits[["output"]]) return(invisible())
  stop_mongeflow(
    "limit", "the result would have ", format_count(rows), " rows of ", format_count(cols), " columns; the limit is ",
    format_count(size_limits[["output"]]), " values. Ask for fewer rows or times in each call."
  )
}

# `labels` names each sample for the user, as in "`x`" or "time 3".
warn_if_wide <- function(points, labels) {
  sizes <- vapply(points, nrow, 1L)
  wide <- sizes < ncol(points[[1L]])
  if (!any(wide)) return(invisible())
  warn_mongeflow(
    "wide", "there are more columns (", ncol(points[[1L]]), ") than rows in ",
    first_few(paste0(labels[wide], " (", sizes[wide], ")")), ", so dependence between columns is poorly estimated."
  )
}

warn_if_small <- function(points, weights, labels) {
  sizes <- snapshot_sizes(list(points = points, weights = weights))
  small <- sizes < small_snapshot
  if (!any(small)) return(invisible())
  unit <- if (is.null(weights)) " rows)" else " effective rows)"
  warn_mongeflow(
    "small", "the fit is rough where there are few observations: ",
    first_few(paste0(labels[small], " (", floor(sizes[small]), unit)), "."
  )
}
