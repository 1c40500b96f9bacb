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
  values <- setdiff(trimws(enc2utf8(as.character(unique(x)))), c(NA, ""))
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
