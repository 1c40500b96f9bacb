with_own_cells <- function(support, points, weights) support
rule_has_heaps <- function(rule) rule_has_masses(rule)
