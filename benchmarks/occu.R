# Fits unmarked's occu to FOLDER/visits.txt, three rows a site, and prints JSON. Silent if it is absent.
arguments <- commandArgs(trailingOnly = TRUE)
if (!requireNamespace("unmarked", quietly = TRUE)) quit()
read <- function(name) read.table(file.path(arguments[1], name), header = TRUE)
visits <- read("visits.txt")
elsewhere <- read("elsewhere.txt")
frame <- unmarked::unmarkedFrameOccu(
  matrix(visits$found, ncol = 3, byrow = TRUE),
  siteCovs = visits[!duplicated(visits$site), names(elsewhere)],
  obsCovs = data.frame(method = visits$method, effort = as.vector(scale(visits$effort)))
)
seconds <- c()
for (turn in seq_len(as.integer(arguments[3]))) {
  seconds[turn] <- system.time(fit <- unmarked::occu(as.formula(arguments[2]), frame))[["elapsed"]]
}
terms <- model.matrix(as.formula(sub("^~.*~", "~", arguments[2])), elsewhere)
predictions <- plogis(terms %*% unmarked::coef(fit, type = "state"))
cat(sprintf('{"version": "%s", "seconds": %g, "predictions": [%s]}', packageVersion("unmarked"),
            median(seconds), paste(predictions, collapse = ",")))
