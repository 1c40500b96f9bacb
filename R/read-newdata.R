# New data in, and results out in the same shape.

# What restore_container() needs in order to give back the kind of object that came in.
container_of <- function(x, names) {
  if (is.data.frame(x)) {
    kind <- intersect(class(x), c("data.table", "tbl_df", "tbl", "data.frame"))
    return(list(kind = "frame", names = names, class = kind, row_names = .row_names_info(x, 0L)))
  }
  if (length(dim(x)) == 2L) {
    return(list(kind = "matrix", names = names, row_names = dimnames(x)[[1L]], series = series_attributes(x)))
  }
  list(kind = "vector", names = names, row_names = names(x), series = series_attributes(x))
}

# With several columns, a bare vector can only be one point.
is_single_point <- function(x, schema) {
  width <- length(if (is.null(schema[["terms"]])) schema$names else schema$variables)
  length(dim(x)) < 2L && width > 1L && (length(x) == width || any(names(x) %in% c(schema$names, schema$variables)))
}

# As for predict.lm(), a named list of equally long columns serves as a data frame.
list_as_frame <- function(x) {
  columns <- is.list(x) && !is.object(x) && !is.null(names(x)) && length(unique(lengths(x))) == 1L
  if (columns) new_frame(x, length(x[[1L]])) else x
}

check_schema <- function(schema) {
  if (!is.list(schema) || !is.character(schema[["names"]]) || length(schema$names) == 0L) stop_damaged("schema")
  columns <- seq_along(schema$names)
  is_levels <- function(levels) is.null(levels) || is_category(levels)
  sound <- c(
    length(schema[["levels"]]) %in% c(0L, length(columns)), vapply(schema[["levels"]], is_levels, NA),
    is.null(schema[["given"]]) || identical(schema$given, utils::tail(columns, length(schema$given))),
    is.null(schema[["position"]]) || (is.integer(schema$position) && identical(sort(schema$position), columns))
  )
  if (!all(sound)) stop_damaged("schema")
}

# -> list(points: the complete rows; complete: which those are; row_names; container and schema, to restore them)
read_newdata <- function(newdata, schema, arg = "newdata") {
  check_schema(schema)
  x <- as_rectangle(list_as_frame(experiment_frame(newdata, schema[["dimred"]], arg)), arg)
  single <- is_single_point(x, schema)
  if (single) x <- matrix(x, 1L, dimnames = list(NULL, names(x)))
  table <- if (is.null(schema[["terms"]])) matched_table(x, schema, arg) else term_table(x, schema, arg)
  container <- container_of(x, if (isTRUE(schema$named)) schema$names else if (!is.null(colnames(x))) table$names)
  if (single) container$kind <- "point"
  container$bioconductor <- inherits(newdata, "DataFrame")
  points <- gather_rows(code_table(table, schema[["levels"]], schema$names, arg))
  complete <- rep.int(TRUE, table$rows)
  if (.Call(C_first_nonfinite, points) > 0) {
    check_finite(points, schema$names, arg, missing_ok = TRUE)
    complete <- stats::complete.cases(points)
    points <- points[complete, , drop = FALSE]
  }
  list(points = points, complete = complete, row_names = row_names_of(x), container = container, schema = schema)
}

restore_rows <- function(values, newdata_read) {
  complete <- newdata_read$complete
  if (all(complete)) return(values)
  take_rows(values, replace(cumsum(complete), !complete, NA))
}

# A matrix cannot hold categories, so with them a data frame stands in for it.
restore_columns <- function(points, container, schema) {
  columns <- schema_columns(matrix_columns(points, container$names %||% schema$names), schema)
  if (container$kind == "vector" && length(columns) == 1L) return(stats::setNames(columns[[1L]], container$row_names))
  if (container$kind != "frame") return(with_row_names(new_frame(columns, nrow(points)), container$row_names))
  frame <- structure(columns, class = container$class, row.names = container$row_names)
  if (container$bioconductor) S4Vectors::DataFrame(frame, check.names = FALSE) else frame
}

restore_container <- function(points, newdata_read) {
  container <- newdata_read$container
  schema <- newdata_read[["schema"]]
  points <- restore_rows(points, newdata_read)
  if (container$kind == "frame" || !is.null(schema[["levels"]])) return(restore_columns(points, container, schema))
  names <- in_user_order(container$names, schema)
  if (!is.null(schema[["position"]])) points <- points[, order(schema$position), drop = FALSE]
  if (container$kind == "point") return(stats::setNames(as.vector(points), names))
  if (container$kind == "vector" && ncol(points) == 1L) {
    points <- stats::setNames(as.vector(points), container$row_names)
  } else {
    labels <- list(container$row_names, names)
    dimnames(points) <- if (any(lengths(labels) > 0L)) labels
  }
  restore_series(points, container$series)
}

# The attributes that make a time series of a vector or matrix: those of ts, zoo and xts.
series_attributes <- function(x) {
  if (inherits(x, c("ts", "zoo"))) attributes(x)[setdiff(names(attributes(x)), c("dim", "dimnames", "names"))]
}

restore_series <- function(points, series) {
  if (is.null(series[["tsp"]])) return(`attributes<-`(points, c(attributes(points), series)))
  stats::ts(points, start = series$tsp[1L], frequency = series$tsp[3L])
}
