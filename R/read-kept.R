# What snapshots keep of the user's data besides their points, so that findings never look the data up again: the
# `row_names` and the other plain `columns`, for all `n_input` rows, and any survey `design` (see read_design()).

# Columns are copied, since data.table sorts in place. Those that the points hold in full are not kept twice.
keep_columns <- function(snapshots, data) {
  snapshots$row_names <- if (!is.list(data) || is.data.frame(data)) row_names_of(data)
  held <- if (sum(lengths(snapshots$rows)) == snapshots$n_input) held_columns(snapshots$schema)
  others <- setdiff(if (is.list(data)) names(data) else colnames(data), c(names(held), "", NA))
  columns <- lapply(stats::setNames(nm = others), function(name) if (is.list(data)) data[[name]] else data[, name])
  is_plain <- function(x) (is.atomic(x) || inherits(x, "POSIXlt")) && NCOL(x) == 1L && length(x) == snapshots$n_input
  snapshots$columns <- lapply(Filter(is_plain, columns), function(column) column[])
  snapshots
}

# The numbers of the schema's columns that are columns of the data as they stand, named by those.
held_columns <- function(schema) {
  if (is.null(schema[["terms"]])) return(stats::setNames(seq_along(schema$names), schema$names))
  plain <- vapply(schema$terms, is.name, NA) & schema$widths == 1L
  stats::setNames(cumsum(schema$widths)[plain], vapply(schema$terms[plain], as.character, ""))
}

# The kept columns among `names`, as a list, with a value for each row of the user's data.
kept_columns <- function(snapshots, names) {
  columns <- as.list(snapshots[["columns"]])[intersect(names, names(snapshots[["columns"]]))]
  held <- stats::setNames(seq_along(snapshots$schema$names), snapshots$schema$names)
  if (!is.null(snapshots$schema[["widths"]])) held <- c(held_columns(snapshots$schema), held)
  for (name in setdiff(intersect(names, names(held)), names(columns))) {
    values <- rep(NA_real_, snapshots$n_input)
    values[unlist(snapshots$rows)] <- unlist(lapply(snapshots$points, function(points) points[, held[[name]]]))
    columns[name] <- restore_levels(list(values), snapshots$schema[["levels"]][held[[name]]])
  }
  columns
}

# The values of a one-sided formula, or of a column given by its name, for each row of the data as they were when
# fitted. Anything else is returned as it is.
kept_values <- function(value, snapshots) {
  if (!is_column_name(value) && !inherits(value, "formula")) return(value)
  names <- if (is_column_name(value)) value else all.vars(value)
  columns <- kept_columns(snapshots, names)
  absent <- setdiff(names, names(columns))
  if (!is_column_name(value)) absent <- absent_variables(absent, environment(value))
  known <- union(names(snapshots[["columns"]]), snapshots$schema$names)
  if (length(absent) > 0L) stop_missing_columns(absent, known, "data")
  row_argument(value, new_frame(columns, snapshots$n_input), "data")$values
}
