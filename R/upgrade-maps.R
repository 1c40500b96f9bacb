# Maps of formats 1 and 2 have no margins, calibration or potential, which today's maps may lack too. Their excess cost
# was not measured.

upgrade_maps <- function(maps) {
  if (!is.list(maps)) return(maps)
  lapply(maps, function(map) if (is.list(map)) c(map, list(excess = NA_real_)) else map)
}

#' @export
from_format_2.ppmm <- function(fit) replace(fit, "maps", list(upgrade_maps(fit[["maps"]])))

#' @export
from_format_2.dppmm <- from_format_2.ppmm
