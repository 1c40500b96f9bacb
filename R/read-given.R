# Columns that are conditioned on: naming them in a fit, and giving their values to simulate().

given_names <- function(given) if (inherits(given, "formula")) all.vars(given) else given

# `given` is names, numbers or a one-sided formula of names.
given_positions <- function(given, names) {
  if (inherits(given, "formula")) {
    terms <- summed_terms(given[[length(given)]])
    if (length(given) == 2L && all(vapply(terms, is.name, NA))) given <- all.vars(given)
  }
  if (is.character(given) && !all(given %in% names)) stop_missing_columns(setdiff(given, names), names, "x")
  position <- if (is.character(given)) match(given, names) else if (is.numeric(given)) match(given, seq_along(names))
  if (is.null(position) || anyNA(position)) stop_argument("given", "the names or numbers of columns", given)
  if (all(seq_along(names) %in% position)) stop_mongeflow("column", "`given` leaves no columns to model.")
  unique(position)
}

# The schema of some of the `columns`, which cover whole terms.
schema_subset <- function(schema, columns) {
  part <- list(names = schema$names[columns], named = schema$named)
  if (any(lengths(schema[["levels"]][columns]) > 0L)) part$levels <- schema$levels[columns]
  part$units <- schema[["units"]][columns]
  if (is.null(schema[["terms"]])) return(part)
  terms <- schema$terms[unique(rep.int(seq_along(schema$terms), schema$widths)[columns])]
  c(part, list(
    terms = terms, variables = intersect(schema$variables, unlist(lapply(terms, all.vars))), objects = schema$objects,
    pooled_terms = intersect(schema$pooled_terms, names(terms))
  ))
}

# Which of the columns conditioned on are stated by data with these column `names`. A column of some other name may be a
# misspelling, so then all are needed.
stated_columns <- function(names, schema) {
  needs <- lapply(schema$given, function(j) {
    part <- schema_subset(schema, j)
    if (is.null(part[["terms"]]) || part$names %in% names) part$names else part$variables
  })
  stated <- vapply(needs, function(needed) all(needed %in% names), NA)
  stated | !any(stated) | !all(names %in% c(unlist(needs), schema$names))
}

# The `given` of simulate(): a data frame or list with a row for each profile, and some or all of the columns that the
# fit conditions on. -> NULL, or a coded matrix with all those columns, of which any left out are NA throughout.
read_given <- function(given, schema) {
  if (is.null(given)) return(NULL)
  check_schema(schema)
  if (is.null(schema[["given"]])) {
    stop_mongeflow("argument", "`given` needs a fit that conditions on some columns, as a ~ day | group does.")
  }
  if (is.vector(given) && !is.null(names(given))) given <- data.frame(as.list(given), check.names = FALSE)
  stated <- stated_columns(colnames(given), schema)
  read <- read_newdata(given, schema_subset(schema, schema$given[stated]), "given")
  if (length(read$complete) == 0L) stop_mongeflow("size", "`given` has no rows.")
  if (!all(read$complete)) stop_mongeflow("missing", "`given` is missing in row ", which.min(read$complete), ".")
  points <- matrix(NA_real_, nrow(read$points), length(stated), dimnames = list(NULL, schema$names[schema$given]))
  points[, stated] <- read$points
  points
}
