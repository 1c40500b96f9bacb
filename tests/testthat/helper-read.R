read_formula <- function(formula, data, weights, subset, na.action, growth, design, dimred) {
  read_snapshot_formula(match.call(), parent.frame())
}
