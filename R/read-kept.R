# What snapshots keep of the user's data besides their points, so that findings never look the data up again: the
# `row_names` and the other plain `columns`, for all `n_input` rows, and any survey `design` (see read_design()).

# Columns are copied, since data.table sorts in place. Those that the points hold in full are not kept twice.
# Identifiers are kept as anonymous codes: any that are text, and whole numbers that a formula has `left_out` by name.
keep_columns <- function(snapshots, data, left_out = NULL) {
  snapshots$row_names <- if (!is.list(data) || is.data.frame(data)) row_names_of(data)
  held <- if (sum(lengths(snapshots$rows)) == snapshots$n_input) held_columns(snapshots$schema)
  others <- setdiff(if (is.list(data)) names(data) else colnames(data), c(names(held), "", NA))
  columns <- lapply(stats::setNames(nm = others), function(name) if (is.list(data)) data[[name]] else data[, name])
  is_plain <- function(x) (is.atomic(x) || inherits(x, "POSIXlt")) && NCOL(x) == 1L && length(x) == snapshots$n_input
  columns <- Filter(is_plain, columns)
  codes <- Map(identifier_codes, columns, names(columns) %in% left_out, length(snapshots$times))
  snapshots$columns <- Map(function(column, code) code %||% column[], columns, codes)
  snapshots$anonymous <- names(Filter(length, codes))
  snapshots
}

# Numbers for the values of `x` if, like names and free text, they average at most a row a snapshot; otherwise NULL.
identifier_codes <- function(x, left_out, snapshots) {
  whole <- left_out && is.numeric(x) && all(x %% 1 == 0, na.rm = TRUE)
  if (!any(whole, is.character(x), is.factor(x))) return(NULL)
  values <- unique(x[!is.na(x)])
  if (length(values) > few_levels && sum(!is.na(x)) <= length(values) * snapshots) match(x, values)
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

# Whether a term only tells its columns' values apart, as codes for them would.
is_labelling <- function(term) {
  if (!is_call_to(term, c("paste", "interaction", "factor", "as.factor", "as.character"))) return(!is.call(term))
  all(vapply(as.list(term)[-1L], is_labelling, NA))
}

# The values of a one-sided formula, or of a column given by its name, for each row of the data as they were when
# fitted. Anything else is returned as it is.
kept_values <- function(value, snapshots) {
  if (!is_column_name(value) && !inherits(value, "formula")) return(value)
  names <- if (is_column_name(value)) value else all.vars(value)
  hidden <- intersect(names, snapshots[["anonymous"]])
  if (length(hidden) > 0L && !is_column_name(value) && !is_labelling(value[[length(value)]])) {
    stop_mongeflow(
      "column", "the fit keeps the identifiers in ", backtick(hidden), " only as anonymous codes, so it cannot ",
      "compute ", backtick(term_label(value)), ". Give a vector with a value for each row of the data."
    )
  }
  columns <- kept_columns(snapshots, names)
  absent <- setdiff(names, names(columns))
  if (!is_column_name(value)) absent <- absent_variables(absent, environment(value))
  known <- union(names(snapshots[["columns"]]), snapshots$schema$names)
  if (length(absent) > 0L) stop_missing_columns(absent, known, "data")
  row_argument(value, new_frame(columns, snapshots$n_input), "data")$values
}
