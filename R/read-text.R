# Text that is no category: numbers that were read as text, dates and identifiers.

# With this many distinct values or fewer, a factor is taken at its word and no column is taken for identifiers. Doses
# and answer scales have fewer; measurements and identifiers have more.
few_levels <- 20L

# Digits with the marks, signs, currencies and exponents that spreadsheets write, or a date. Ranges such as "18-29" and
# "65+" are labels.
number_pattern <- paste0(
  "^[-+(<>~=\u2212\\p{Sc}\\h]*[.,]?[0-9][0-9.,'\u2019\\h]*([eE][-+]?[0-9]+)?[-%)\\p{Sc}\\h]*$",
  "|^[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4}([ T].*)?$"
)

# Bytes that are no text, as from a file read in the wrong encoding, become "?".
as_utf8 <- function(text) iconv(enc2utf8(text), "UTF-8", "UTF-8", sub = "?")

as_ascii <- function(text) trimws(iconv(enc2utf8(text), "UTF-8", "ASCII", sub = "?"))

# Shows the value that best explains why the column is text. `rows` gives the user's number for each, unless NULL.
stop_text_column <- function(x, label, advice, rows = NULL) {
  text <- as.character(x)
  ascii <- as_ascii(text)
  row <- c(which(is.na(suppressWarnings(as.double(ascii))) & !is.na(text) & nzchar(ascii)), which(!is.na(text)), 1L)[1L]
  if (grepl("^[-+]?[0-9.]*,[0-9]+$", ascii[row])) advice <- paste(advice, "For decimal commas, use read.csv2().")
  stop_mongeflow(
    "column", label, if (is.factor(x)) " is a factor (" else " is text (", describe(strtrim(text[row], 60L)),
    " in row ", if (is.null(rows)) (row - 1L) %% max(NROW(x), 1L) + 1L else rows[row], "). ", advice
  )
}

# A factor of whole numbers holds codes, however many.
check_not_numbers <- function(x, label, rows) {
  if (is.logical(x) || is.ordered(x)) return(invisible())
  values <- setdiff(trimws(as_utf8(as.character(unique(x)))), c(NA, ""))
  numbers <- grep(number_pattern, values, value = TRUE, perl = TRUE)
  if (length(numbers) <= length(values) / 2) return(invisible())
  if (is.factor(x) && (length(numbers) <= few_levels || all(grepl("^-?[0-9]+$", numbers)))) return(invisible())
  advice <- if (is.factor(x)) {
    "Its levels look like numbers. Convert it to numbers, leave it out, or make it ordered."
  } else {
    "Convert it to numbers, leave it out, or use factor() if its values are categories."
  }
  stop_text_column(x, label, advice, rows)
}

# The share of rows whose value occurs once estimates the chance that a new row has a new value (Good, 1953).
check_not_identifiers <- function(parts, label, rows) {
  values <- if (length(parts) == 1L) parts[[1L]] else unlist(lapply(parts, as.character))
  counts <- tabulate(if (is.factor(values)) values else match(values, unique(values)))
  if (sum(counts == 1L) <= max(few_levels, length(values) / 2)) return(invisible())
  stop_text_column(parts[[1L]], label, "Most of its values occur once, as identifiers do. Leave it out.", rows)
}

# The identifiers of a panel recur, but never within a sample. Were rows to take equally common levels independently,
# the chance of that would be about exp(-repeats), and other shares make it smaller. `points` is a list of coded
# samples.
check_not_panel_identifiers <- function(points, schema) {
  sizes <- vapply(points, nrow, 1L)
  for (j in setdiff(category_columns(schema), schema[["given"]])) {
    levels <- schema$levels[[j]]
    repeats <- sum(choose(sizes, 2)) / length(levels)
    if (length(levels) <= few_levels || repeats < -log(1e-4) || max(sizes) > length(levels)) next
    if (any(vapply(points, function(sample) anyDuplicated(sample[, j]) > 0L, NA))) next
    stop_mongeflow(
      "column", "column ", backtick(schema$names[j]), " holds identifiers, such as ", describe(as.vector(levels[1L])),
      ": no value occurs twice in a sample. Leave it out."
    )
  }
}

# Case can matter, as in genotypes, so such levels stay apart. `undeclared` are those that no factor vouches for.
warn_if_respelt <- function(levels, undeclared, label) {
  keys <- tolower(trimws(as_utf8(levels), whitespace = "[\\h\\v.]"))
  key <- intersect(keys[duplicated(keys)], keys[levels %in% undeclared])[1L]
  if (is.na(key)) return(invisible())
  warn_mongeflow(
    "level", label, " holds ", first_few(vapply(levels[keys %in% key], describe, "")), ", which count as different ",
    "levels. If they are one, spell them alike; if not, make the column a factor."
  )
}
