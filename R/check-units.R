# The units in which validation and novelty measure the distance between rows.

# A robust scale for each column of numbers, pooled over a list of samples. Coordinates of one space share theirs.
distance_units <- function(points, weights, schema) {
  units <- robust_scaling(points, weights)
  shared <- schema[["shared_unit"]]
  units$scale[shared] <- sqrt(mean(units$scale[shared]^2))
  units$centre[category_columns(schema)] <- 0
  units$scale[category_columns(schema)] <- 1
  c(units, list(schema = schema))
}

# A column at a time, so that many points are copied only once. A change of category counts `weight` times the usual gap
# between two values of a number.
in_distance_units <- function(points, units, weight = 1) {
  for (j in seq_along(units$scale)) points[, j] <- (points[, j] - units$centre[j]) / units$scale[j]
  points <- embed_categories(points, units$schema)
  for (j in which(attr(points, "columns") %in% category_columns(units$schema))) points[, j] <- weight * points[, j]
  points
}
