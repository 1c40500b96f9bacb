# What the methods that draw or follow paths give back.

# A list of coded columns as the user knows them: categories in their own class, and all in the user's order.
schema_columns <- function(columns, schema) in_user_order(restore_levels(columns, schema[["levels"]]), schema)

# A matrix of coded points as a data frame.
points_frame <- function(points, schema) {
  new_frame(schema_columns(matrix_columns(points, schema$names), schema), nrow(points))
}

# One row for each path at each time, in order of time and then of path. `ids` is NULL where row i is path i, or else a
# list of each time's. `row_names`, if any, name the paths in a last column.
long_frame <- function(points, times, clock, schema, ids = NULL, row_names = NULL) {
  sizes <- vapply(points, nrow, 1L, USE.NAMES = FALSE)
  check_output_size(sum(as.double(sizes)), length(schema$names))
  stacked_frame(.Call(C_stack_columns, points, length(schema$names)), sizes, times, clock, schema, ids, row_names)
}

# `times` has one value for each of `sizes`, or one for each row.
stacked_frame <- function(columns, sizes, times, clock, schema, ids = NULL, row_names = NULL) {
  if (length(columns) != length(schema$names)) stop_damaged("schema")
  ids <- if (is.null(ids)) sequence(sizes) else unlist(ids, use.names = FALSE)
  times <- if (length(times) == length(sizes)) rep.int(as.double(times), sizes) else as.double(times)
  columns <- schema_columns(stats::setNames(columns, schema$names), schema)
  # Names that are only row numbers, as many data sets have, say nothing that `.id` does not.
  if (!all(grepl("^[0-9]+$", row_names[some_rows(length(row_names), 100L)]))) columns$.name <- row_names[ids]
  new_frame(c(list(.id = ids, .time = restore_times(times, clock)), columns), sum(sizes))
}

# As in stats::simulate(): a seed leaves the caller's stream untouched, and the result records where its draws began.
with_simulation_seed <- function(seed, code) {
  if (!is.null(seed)) check_number(seed, min = -.Machine$integer.max, max = .Machine$integer.max)
  if (is.null(current_stream())) stats::runif(1L)
  start <- before <- current_stream()
  if (!is.null(seed)) {
    on.exit(restore_stream(before))
    set.seed(seed)
    start <- structure(seed, kind = as.list(RNGkind()))
  }
  result <- code
  attr(result, "seed") <- start
  result
}
