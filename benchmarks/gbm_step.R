# Prints the seconds, trees, CV deviance and version of one gbm.step on the eel data.
suppressMessages(library(dismo))
eel <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
set.seed(1)
seconds <- system.time(model <- suppressMessages(gbm.step(
  eel, 3:14, 2,
  tree.complexity = 5, learning.rate = 0.005, bag.fraction = 0.5,
  plot.main = FALSE, verbose = FALSE, silent = TRUE
)))[["elapsed"]]
cat("\n", seconds, model$n.trees, model$cv.statistics$deviance.mean, format(packageVersion("dismo")))
