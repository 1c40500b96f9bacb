# Snapshots from a table with a time for each row, or from a list with a time for each entry. Each is read into
#   points, rows: for each snapshot, its matrix and the user's numbers of its rows, of which there were `n_input`
#   weights, growth, row_times: NULL, or for each snapshot a number a row; weights have mean 1
#   times, clock, span: each snapshot's time, their class, and the range of the rows' own times
#   schema, na.action; row_names, columns and design: see R/read-kept.R

# Shares out `rows` (NULL for all) by their `time`. Times within rounding are one, and time_pools() joins those that
# have too few rows. -> list(times: the first of each pool, span, rows, row_times)
group_times <- function(time, rows, arg) {
  values <- if (is.null(rows)) time$values else time$values[rows]
  check_finite_times(values, arg, if (is.null(rows)) seq_along(values) else rows)
  sorted <- sort(values)
  distinct <- distinct_times(sorted)
  check_not_packed_dates(distinct, time$clock, arg)
  counts <- diff(c(findInterval(distinct, sorted, left.open = TRUE), length(sorted)))
  times <- distinct[time_pools(distinct, counts)]
  groups <- list(times = times, span = range(distinct), rows = .Call(C_split_rows, rows, values, times))
  check_snapshot_sizes(lengths(groups$rows), times, time$clock)
  if (length(times) < length(distinct)) groups$row_times <- by_snapshot(time$values, groups$rows)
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

# `groups` is from group_times(). `roles` holds the time, weights and growth of all the user's rows.
new_snapshots <- function(points, groups, roles, schema) {
  check_unreserved(schema$names)
  if (!is.null(groups$row_times)) {
    pooled <- join_pools(points, groups, roles$weights)
    points <- pooled$points
    groups <- pooled$groups
  }
  weights <- by_snapshot(roles$weights, groups$rows)
  weights <- if (!all(vapply(weights, all_equal_weights, NA))) lapply(weights, normalise_weights)
  growth <- by_snapshot(roles$growth, groups$rows)
  for (k in seq_along(growth)) check_finite(cbind(growth[[k]]), "growth", "data", groups$rows[[k]])
  clock <- roles$time$clock
  warn_if_wide(points, paste("the snapshot at time", format_times(groups$times, clock)))
  warn_if_small(points, weights, paste("time", format_times(groups$times, clock)))
  list(
    points = points, weights = weights, growth = growth, times = groups$times, row_times = groups$row_times,
    span = groups$span, clock = clock, schema = with_shared_unit(schema, points), rows = groups$rows,
    n_input = length(roles$time$values), na.action = NULL
  )
}

# `rows` (NULL for all) are those to use; `args` names the data and the time.
split_table <- function(table, schema, roles, rows, args) {
  check_not_empty(table, args[1L])
  rows <- weighted_rows(roles$weights, "weights", rows)
  groups <- group_times(roles$time, rows, args[2L])
  coded <- code_tables(list(table), list(rows), args[1L])
  schema$levels <- coded$levels
  points <- lapply(groups$rows, function(chosen) {
    snapshot <- gather_rows(coded$tables[[1L]], chosen)
    check_finite(snapshot, schema$names, args[1L], chosen)
    snapshot
  })
  new_snapshots(points, groups, roles, schema)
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

entry_times <- function(x, time) {
  if (is.null(time) && is.null(names(x))) {
    stop_mongeflow("time", "`time` is needed: one time for each of the ", length(x), " snapshots in `x`.")
  }
  arg <- if (is.null(time)) "names(x)" else "time"
  time <- as_times(if (is.null(time)) names(x) else time, arg)
  if (length(time$values) != length(x)) {
    stop_mongeflow("time", "`time` has ", length(time$values), " values for the ", length(x), " snapshots in `x`.")
  }
  check_finite_times(time$values, arg)
  time
}

# One number for each row of the entries as if stacked, from that or from a list with a vector an entry, in which NULL
# stands for `otherwise`.
stacked_numbers <- function(values, sizes, arg, otherwise) {
  if (!is.list(values)) return(as_weights(values, sum(sizes), arg))
  if (length(values) != length(sizes)) {
    stop_mongeflow("weights", backtick(arg), " has ", length(values), " entries for ", length(sizes), " snapshots.")
  }
  unlist(lapply(seq_along(sizes), function(k) {
    if (is.null(values[[k]])) return(rep(otherwise, sizes[k]))
    entry <- as_weights(values[[k]], sizes[k], paste0(arg, "[[", k, "]]"))
    if (arg == "weights") weighted_rows(entry, paste0(arg, "[[", k, "]]"))
    entry
  }))
}

# The first entry with names fixes the columns, but for those `taken`; the others are matched to it.
entry_tables <- function(x, args, given = NULL, taken = NULL) {
  lead <- c(which(!vapply(x, function(entry) length(dim(entry)) < 2L || is.null(colnames(entry)), NA)), 1L)[1L]
  first <- as_rectangle(x[[lead]], args[lead])
  taken <- c(taken, setdiff(attr(first, "annotations"), given_names(given)))
  schema <- table_schema(as_table(without_columns(first, taken), args[lead]), given)
  tables <- lapply(seq_along(x), function(k) matched_table(x[[k]], schema, args[k]))
  for (k in seq_along(x)) check_not_empty(tables[[k]], args[k])
  list(tables = tables, schema = schema)
}

# `weights` or `growth` may name a column of every entry.
entry_argument <- function(value, x, args) {
  if (!is_column_name(value) && !inherits(value, "formula")) return(list(values = value))
  found <- Map(function(entry, arg) row_argument(value, as_rectangle(entry, arg), arg), x, args)
  list(values = lapply(found, `[[`, "values"), columns = found[[1L]]$columns)
}

read_snapshot_list <- function(x, time, weights, given, growth) {
  if (length(x) == 0L) stop_mongeflow("size", "`x` holds no snapshots.")
  check_size(length(x), "snapshots", "`x`")
  time <- entry_times(x, time)
  args <- paste0("x[[", seq_along(x), "]]")
  weights <- entry_argument(weights, x, args)
  growth <- entry_argument(growth, x, args)
  entries <- entry_tables(x, args, given, c(weights$columns, growth$columns))
  sizes <- vapply(entries$tables, function(table) as.double(table$rows), 1)
  check_size(sum(sizes), "rows", "`x`")
  time$values <- rep.int(time$values, sizes)
  roles <- list(
    time = time, weights = stacked_numbers(weights$values, sizes, "weights", 1),
    growth = stacked_numbers(growth$values, sizes, "growth", 0)
  )
  used <- weighted_rows(roles$weights, "weights")
  groups <- group_times(time, used, "time")
  before <- as.integer(cumsum(sizes) - sizes)
  kept <- lapply(seq_along(x), function(k) {
    positive <- roles$weights[before[k] + seq_len(sizes[k])] > 0
    if (!all(positive)) which(positive)
  })
  coded <- code_tables(entries$tables, kept, args)
  entries$schema$levels <- coded$levels
  entries$schema$dimred <- attr(x[[1L]], "dimred")
  points <- lapply(groups$rows, function(rows) {
    parts <- lapply(unique(findInterval(rows, before + 1L)), function(k) {
      entry <- gather_rows(coded$tables[[k]], kept[[k]])
      check_finite(entry, entries$schema$names, args[k], kept[[k]])
      entry
    })
    if (length(parts) == 1L) parts[[1L]] else do.call(rbind, parts)
  })
  snapshots <- new_snapshots(points, groups, roles, entries$schema)
  names <- unlist(lapply(x, row_names_of), use.names = FALSE)
  if (length(names) == sum(sizes)) snapshots$row_names <- names
  snapshots
}

read_snapshots <- function(x, time = NULL, weights = NULL, given = NULL, growth = NULL, dimred = NULL) {
  if (missing(x)) stop_mongeflow("argument", "give a formula and `data`, or `x` and `time`.")
  if (missing(time)) time <- NULL
  if (!is.list(x) || is.data.frame(x)) {
    return(read_snapshot_table(chosen_embedding(x, dimred, "x"), time, weights, given, growth))
  }
  read_snapshot_list(lapply(x, chosen_embedding, dimred, "x"), time, weights, given, growth)
}
