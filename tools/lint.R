# Runs lintr on the files named on the command line. Called by tools/lint.

# Tests see testthat and their helper files.
library(testthat)
helpers <- attach(NULL, name = "test helpers")
for (helper in Sys.glob("tests/testthat/helper-*.R")) {
  definitions <- new.env(parent = asNamespace("mongeflow"))
  sys.source(helper, definitions)
  list2env(as.list(definitions), helpers)
}

# Benchmarks see what they share.
shared <- attach(NULL, name = "benchmark helpers")
for (file in c("common.R", "systems.R")) sys.source(file.path("inst/benchmarks", file), shared)

# R keeps the last of two definitions with one name, in silence.
defined <- unlist(lapply(Sys.glob("R/*.R"), function(file) {
  vapply(Filter(function(code) is.call(code) && code[[1]] == "<-", parse(file)), function(code) deparse(code[[2]]), "")
}))
if (anyDuplicated(defined)) message("Defined more than once in R/: ", toString(defined[duplicated(defined)]))

lints <- lapply(commandArgs(trailingOnly = TRUE), lintr::lint)
for (found in Filter(length, lints)) print(found)
quit(status = as.integer(sum(lengths(lints), anyDuplicated(defined)) > 0))
