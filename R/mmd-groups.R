# Each of mmd_test()'s input forms -> list(points, group, strata, cluster, schema, na.action), with one entry of the
# three factors for each row of the points.

most_groups <- 100L

check_labels <- function(labels, rows, arg) {
  if (is.null(labels)) return(NULL)
  if (inherits(labels, "POSIXlt")) labels <- as.POSIXct(labels)
  if (!is.atomic(labels) || NCOL(labels) != 1L || length(labels) != rows) {
    stop_argument(arg, paste("a vector with one label for each of the", format_count(rows), "rows"), labels)
  }
  labels
}

# Of `rows`, in the user's numbering. Labels are matched by value, since long numeric identifiers can print alike.
label_factor <- function(labels, rows, arg) {
  if (is.null(labels)) return(NULL)
  labels <- labels[rows]
  if (anyNA(labels)) {
    stop_mongeflow("missing", backtick(arg), " is missing in row ", rows[which.max(is.na(labels))], ".")
  }
  distinct <- labels[!duplicated(labels)]
  distinct <- distinct[if (is.character(distinct)) order(enc2utf8(distinct), method = "radix") else order(distinct)]
  names <- as.character(distinct)
  structure(match(labels, distinct), levels = make.unique(replace(names, is.na(names), "NA")), class = "factor")
}

# `labels` is list(group, strata, cluster), over all the user's rows, and `args` names the three.
new_groups <- function(points, schema, labels, rows = seq_len(nrow(points)), args = c("group", "strata", "cluster")) {
  check_pooled_rows(nrow(points), 250000, "Test a random subset of the rows.")
  factors <- stats::setNames(Map(label_factor, labels, list(rows), args), c("group", "strata", "cluster"))
  count <- nlevels(factors$group)
  if (count < 2L || count > most_groups) {
    stop_mongeflow(
      "size", backtick(args[1L]), " makes ", format_count(count), if (count == 1L) " group" else " groups",
      "; the test takes from 2 to ", most_groups, "."
    )
  }
  dimnames(points) <- list(NULL, schema$names)
  c(list(points = points, schema = schema), factors)
}

design_labels <- function(group, strata, cluster, rows, args = c("group", "strata", "cluster")) {
  Map(check_labels, list(group, strata, cluster), rows, args)
}

# For separate samples, labels come as one vector over the stacked rows or as a list with a vector for each sample.
stack_labels <- function(labels, sizes, arg) {
  if (!is.list(labels) || is.object(labels)) return(labels)
  if (!identical(unname(lengths(labels)), unname(sizes))) {
    stop_argument(arg, paste("a list of vectors of lengths", first_few(sizes)), labels)
  }
  if (any(vapply(labels, is.object, NA))) labels <- lapply(labels, as.character)
  unlist(labels, use.names = FALSE)
}

stack_samples <- function(samples, names, schema, strata, cluster) {
  sizes <- vapply(samples, nrow, 1L)
  group <- factor(rep.int(seq_along(sizes), sizes), labels = make.unique(names))
  strata <- stack_labels(strata, sizes, "strata")
  labels <- design_labels(group, strata, stack_labels(cluster, sizes, "cluster"), sum(sizes))
  new_groups(do.call(rbind, unname(samples)), schema, labels, args = c("x", "strata", "cluster"))
}

read_group_list <- function(x, strata, cluster) {
  if (length(x) < 2L) stop_mongeflow("size", "`x` must hold at least two samples.")
  args <- paste0("x[[", seq_along(x), "]]")
  entries <- entry_tables(x, args)
  samples <- table_samples(entries$tables, entries$schema, list(NULL), args, "weights")
  names <- if (is.null(names(x))) character(length(x)) else names(x)
  names <- ifelse(is.na(names) | !nzchar(names), seq_along(x), names)
  stack_samples(lapply(samples, `[[`, "points"), as.character(names), samples[[1L]]$schema, strata, cluster)
}

# A column that holds the labels is no variable, whether it is given by name or by value.
read_group_table <- function(x, labels) {
  x <- as_rectangle(x, "x")
  taken <- unlist(Filter(is_column_name, labels))
  labels <- lapply(labels, function(label) if (is_column_name(label)) named_column(x, label, "x") else label)
  if (is.data.frame(x) && length(x) > 1L) {
    taken <- c(taken, names(x)[vapply(x, function(column) any(vapply(labels, identical, NA, column)), NA)])
  }
  sample <- read_sample(if (length(taken) > 0L) select_columns(x, which(!colnames(x) %in% taken)) else x)
  labels <- design_labels(labels[[1L]], labels[[2L]], labels[[3L]], nrow(sample$points))
  new_groups(sample$points, sample$schema, labels)
}

read_groups <- function(x, y, group, strata, cluster) {
  several <- is.list(x) && !is.data.frame(x)
  if (sum(several, !is.null(y), !is.null(group)) != 1L) {
    stop_mongeflow("argument", "give two samples as `x` and `y`, or a list of samples as `x`, or `x` and its `group`.")
  }
  if (several) return(read_group_list(x, strata, cluster))
  if (is.null(y)) return(read_group_table(x, list(group, strata, cluster)))
  pair <- read_pair(x, y)
  stack_samples(list(pair$x$points, pair$y$points), c("x", "y"), pair$x$schema, strata, cluster)
}

read_group_formula <- function(call, env, frame = parent.frame()) {
  input <- formula_input(call, env, frame)
  sides <- formula_sides(
    input$formula, "grouping", "cbind(a, b) ~ arm", "Combine several with interaction(), or give one as `strata`."
  )
  if (length(sides$given) > 0L) stop_mongeflow("formula", "to test within groups, give them as `strata`.")
  args <- c(term_label(sides$by), "strata", "cluster")
  group <- evaluate_term(sides$by, input$data, environment(input$formula))
  roles <- lapply(args[-1L], call_argument, input)
  labels <- design_labels(group, roles[[1L]]$values, roles[[2L]]$values, NROW(group), args)
  taken <- c(all.vars(sides$by), roles[[1L]]$columns, roles[[2L]]$columns)
  read <- formula_table(input, input$formula[[2L]], list(), stats::setNames(labels, args), taken)
  rows <- if (is.null(read$rows)) seq_along(group) else read$rows
  coded <- code_tables(list(read$table), list(rows), "data")
  read$schema$levels <- coded$levels
  points <- gather_rows(coded$tables[[1L]], rows)
  check_finite(points, read$schema$names, "data", rows)
  c(new_groups(points, read$schema, labels, rows, args), list(na.action = read$na.action))
}
