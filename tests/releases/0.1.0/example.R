# Drives Elver from base R: write tables, run the command, and read the result.

elver <- function(...) {
  status <- system2("elver", shQuote(c(...)))
  if (status != 0) stop("elver ended with status ", status)
}

# A simulated network and surveys. Use your own data frames here.
set.seed(1)
network <- data.frame(
  segment = sprintf("%07d", 1:3000),
  temperature = round(runif(3000, 10, 20), 1),
  slope = round(rexp(3000, 0.3), 1),
  cover = factor(sample(c("forest", "pasture", NA), 3000, TRUE, c(0.5, 0.45, 0.05)))
)
truth <- with(network, plogis(temperature - 15 - 0.3 * slope + (cover %in% "forest")))
visited <- sample(3000, 600, replace = TRUE)
surveys <- data.frame(segment = network$segment[visited], seen = runif(600) < truth[visited])

write.csv(surveys, "surveys.csv", row.names = FALSE)
write.csv(network, "network.csv", row.names = FALSE)
elver("train", "fish", "surveys.csv", "--response", "seen", "--network", "network.csv", "--id", "segment")
elver("score", "fish", "network.csv", "-o", "map.csv")

# Without colClasses, R would drop the ids' leading zeros.
map <- read.csv("map.csv", colClasses = c(segment = "character"))
stopifnot(identical(map$segment, network$segment))
cat("Correlation with the truth:", cor(map$prediction, truth), "\n")
