# Snapshots from a table with a time for each row, or from a list with a time for each entry. Each is read into
#   points, rows: for each snapshot, its matrix and the user's numbers of its rows, of which there were `n_input`
#   weights, growth, row_times: NULL, or for each snapshot a number a row; weights have mean 1
#   times, clock, span: each snapshot's time, their class, and the range of the rows' own times
#   schema, na.action; row_names, columns and design: see R/read-kept.R

# Shares out `rows` (NULL for all) by their `time`. Times within rounding are one, and time_pools() joins those that
# have too few rows. Where times belong to the entries of a list, `members` has the user's numbers of each one's rows.
# -> list(times: the first of each pool, span, rows, row_times, entries)
group_times <- function(time, rows, arg, members = NULL) {
  values <- if (is.null(rows)) time$values else time$values[rows]
  check_finite_times(values, arg, if (is.null(rows)) seq_along(values) else rows)
  distinct <- distinct_times(values)
  check_not_packed_dates(distinct, time$clock, arg)
  # A vector for each distinct time is quickest while they are few.
  chosen <- if (length(distinct) <= size_limits[["snapshots"]]) .Call(C_split_rows, rows, values, distinct)
  counts <- if (is.null(chosen)) tabulate(findInterval(sort(values), distinct)) else lengths(chosen)
  if (!is.null(members)) counts <- vapply(chosen, function(entries) sum(lengths(members[entries])), 1L)
  groups <- list(times = distinct[time_pools(distinct, counts)], span = range(distinct), rows = chosen)
  if (length(groups$times) < length(distinct)) {
    groups$rows <- .Call(C_split_rows, rows, values, groups$times)
    groups$row_times <- by_snapshot(time$values, groups$rows)
  }
  if (!is.null(members)) groups <- expand_entries(groups, members)
  check_snapshot_sizes(lengths(groups$rows), groups$times, time$clock)
  groups
}

check_snapshot_sizes <- function(sizes, times, clock) {
  if (length(times) < 2L) {
    stop_mongeflow("size", "every row is at time ", format_times(times, clock), ". At least two times are needed.")
  }
  if (any(sizes < 2L)) {
    stop_mongeflow(
      "size", "there is a single row at time ", first_few(format_times(times[sizes < 2L], clock)),
      ". A snapshot needs at least two: leave such rows out, or round the times so that rows share them."
    )
  }
}

by_snapshot <- function(values, rows) if (!is.null(values)) lapply(rows, function(chosen) values[chosen])

check_unreserved <- function(names, taken = c(".id", ".time", ".name")) {
  reserved <- intersect(names, taken)
  if (length(reserved) == 0L) return(invisible())
  stop_mongeflow("column", "results use the name ", backtick(reserved), ". Rename that column or leave it out.")
}

# `groups` is from group_times(). `roles` holds the time, and the weights and growth of all the user's rows.
new_snapshots <- function(points, groups, roles, schema, n_input) {
  check_unreserved(schema$names)
  check_not_panel_identifiers(points, schema)
  if (!is.null(groups$row_times)) {
    pooled <- join_pools(points, groups, roles$weights)
    points <- pooled$points
    groups <- pooled$groups
  }
  weights <- by_snapshot(roles$weights, groups$rows)
  weights <- if (!all(vapply(weights, all_equal_weights, NA))) lapply(weights, normalise_weights)
  growth <- by_snapshot(roles$growth, groups$rows)
  unknown <- if (!is.null(growth)) unlist(groups$rows)[!is.finite(unlist(growth))][1L] else NA
  if (!is.na(unknown)) {
    stop_mongeflow("missing", "`growth` is ", roles$growth[unknown], " in row ", unknown, ". Rates must be finite.")
  }
  clock <- roles$time$clock
  warn_if_wide(points, paste("the snapshot at time", format_times(groups$times, clock)))
  warn_if_small(points, weights, paste("time", format_times(groups$times, clock)))
  list(
    points = points, weights = weights, growth = growth, times = groups$times, row_times = groups$row_times,
    span = groups$span, clock = clock, schema = with_shared_unit(schema, points), rows = groups$rows,
    n_input = n_input, na.action = NULL
  )
}

# `rows` (NULL for all) are those to use; `args` names the data and the time.
split_table <- function(table, schema, roles, rows, args) {
  check_not_empty(table, args[1L])
  rows <- weighted_rows(roles$weights, "weights", rows)
  groups <- group_times(roles$time, rows, args[2L])
  coded <- code_tables(list(table), list(rows), args[1L])
  schema$levels <- coded$levels
  points <- lapply(groups$rows, checked_rows, table = coded$tables[[1L]], names = schema$names, arg = args[1L])
  new_snapshots(points, groups, roles, schema, table$rows)
}

is_column_name <- function(x) is.character(x) && length(x) == 1L

named_column <- function(x, name, arg) {
  position <- which(colnames(x) == name)
  if (length(position) == 0L) stop_missing_columns(name, colnames(x), arg)
  if (length(position) > 1L) stop_repeated_column(name, arg)
  if (is.data.frame(x)) .subset2(x, position) else x[, position]
}

read_snapshot_table <- function(x, time, weights, given, growth) {
  if (is.null(time) && stats::is.ts(x)) stop_mongeflow("time", "`time` is needed, such as floor(time(x)) or cycle(x).")
  if (is.null(time)) stop_mongeflow("time", "`time` is needed: one time for each row of `x`, or the name of a column.")
  x <- as_rectangle(x, "x")
  roles <- lapply(list(time = time, weights = weights, growth = growth), row_argument, x, "x")
  taken <- c(unlist(lapply(roles, `[[`, "columns")), setdiff(attr(x, "annotations"), given_names(given)))
  # In dppmm(data, data$day), the time is no more a variable than it is in `. ~ day`.
  if (is.data.frame(x) && length(x) > 1L) taken <- c(taken, names(x)[vapply(x, identical, NA, time)])
  table <- as_table(without_columns(x, taken), "x")
  if (is_column_name(time)) time <- stats::as.formula(call("~", as.name(time)))
  timing <- if (inherits(time, "formula")) {
    time_schema(time[[2L]], roles$time$values, as_formula_data(x), environment(time))
  }
  time_arg <- timing$time %||% "time"
  time <- as_times(roles$time$values, time_arg)
  if (length(time$values) != table$rows) {
    stop_mongeflow("time", "`time` has ", length(time$values), " values for the ", table$rows, " rows of `x`.")
  }
  schema <- c(table_schema(table, given), timing)
  schema$dimred <- attr(x, "dimred")
  roles <- list(
    time = time, weights = as_weights(roles$weights$values, table$rows, "weights"),
    growth = as_weights(roles$growth$values, table$rows, "growth")
  )
  keep_columns(split_table(reorder_table(table, schema[["position"]]), schema, roles, NULL, c("x", time_arg)), x)
}

read_snapshots <- function(x, time = NULL, weights = NULL, given = NULL, growth = NULL, dimred = NULL) {
  if (missing(x)) stop_mongeflow("argument", "give a formula and `data`, or `x` and `time`.")
  if (missing(time)) time <- NULL
  if (!is.list(x) || is.data.frame(x)) {
    return(read_snapshot_table(chosen_embedding(x, dimred, "x"), time, weights, given, growth))
  }
  read_snapshot_list(lapply(x, chosen_embedding, dimred, "x"), time, weights, given, growth)
}
