# Designs of the survey package.

is_survey_design <- function(x) inherits(x, c("survey.design", "svyrep.design"))

# -> list(variables, weights: as call_argument() gives them, sampling: what resampling needs)
read_design <- function(design) {
  if (!is_survey_design(design) || !is.data.frame(design[["variables"]])) {
    stop_argument("design", "a design from survey::svydesign() or survey::svrepdesign(), held in memory", design)
  }
  loadNamespace("survey")
  # A formula's dot leaves out the columns that describe the design.
  columns <- c(lapply(unclass(design)[c("cluster", "strata", "allprob")], names), all.vars(design$call))
  weights <- list(values = unlist(stats::weights(design, "sampling"), use.names = FALSE), columns = unlist(columns))
  list(variables = design$variables, weights = weights, sampling = sampling_design(design))
}
