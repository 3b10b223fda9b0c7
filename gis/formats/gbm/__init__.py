"""Models that R's gbm and dismo fitted, as Elver's own."""
