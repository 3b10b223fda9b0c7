# Extracted from test-rivers.R:6

# setup ------------------------------------------------------------------------
library(testthat)
test_env <- simulate_test_env(package = "elver", path = "..")
attach(test_env, warn.conflicts = FALSE)

# test -------------------------------------------------------------------------
ends <- list(c(0, 2000, 0, 1000), c(1000, 2000, 0, 1000), c(0, 1000, 0, 0))
shapes <- lapply(ends, function(xy) sf::st_linestring(matrix(xy + c(1.8e6, 5.8e6), 2, byrow = TRUE)))
ids <- c("007", "9007199254740993", "sea")
lines <- sf::st_sf(reach = ids, forest = c(1, 0, 0), geometry = sf::st_sfc(shapes, crs = 2193))
rivers <- suppressMessages(elver_network(lines, id = "reach", derive = c(most = "upstream_max:forest")))
