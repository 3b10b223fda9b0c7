# Writes gbm's and dismo's answers on simulated data. Run here: Rscript make.R
library(gbm)
library(jsonlite)

simulate <- function(n, digits) {
  d <- data.frame(
    temperature = round(rnorm(n, 15, 3), digits),
    distance = round(rexp(n, 0.02), digits),
    slope = round(runif(n, 0, 20), digits),
    bed = factor(sample(c("mud", "sand", "gravel", "cobble", "rock"), n, TRUE))
  )
  link <- 0.4 * (d$temperature - 15) - d$distance / 60 + (d$bed == "gravel") + (d$slope < 6)
  d$weight <- round(runif(n, 0.5, 2), 3)
  d$effort <- round(rnorm(n, 0, 0.5), 3)
  d$present <- rbinom(n, 1, plogis(link))
  d$count <- rpois(n, exp(link / 2 + d$effort))
  d$size <- round(30 + 5 * link + rt(n, 3), 4)
  d$slope[runif(n) < 0.2] <- NA
  d$bed[runif(n) < 0.03] <- NA
  d
}

set.seed(1)
fit <- simulate(250, 1)
new <- simulate(60, 5)
predictors <- c("temperature", "distance", "slope", "bed")

case <- function(response, family, depth, weight = NULL, offset = NULL, monotone = NULL) {
  model <- gbm.fit(
    fit[predictors], fit[[response]],
    w = if (!is.null(weight)) fit[[weight]], offset = if (!is.null(offset)) fit[[offset]],
    distribution = family, n.trees = 40, interaction.depth = depth, shrinkage = 0.1,
    bag.fraction = 1, n.minobsinnode = 10, var.monotone = monotone, verbose = FALSE
  )
  influence <- relative.influence(model, 40)
  list(
    settings = list(
      response = response, family = family, tree_complexity = depth, weight = weight,
      offset = offset, predictors = predictors, trees = 40, learning_rate = 0.1, bag_fraction = 1,
      monotone = if (!is.null(monotone)) as.list(setNames(monotone, predictors)[monotone != 0])
    ),
    influence = as.list(100 * influence / sum(influence)),
    link = suppressWarnings(predict(model, new[predictors], 40))
  )
}

cases <- list(
  bernoulli = case("present", "bernoulli", 4, weight = "weight"),
  bernoulli_offset = case("present", "bernoulli", 2, offset = "effort"),
  adaboost = case("present", "adaboost", 3, weight = "weight"),
  gaussian = case("size", "gaussian", 5, weight = "weight", offset = "effort"),
  poisson = case("count", "poisson", 3, offset = "effort"),
  laplace = case("size", "laplace", 3, weight = "weight"),
  monotone = case("size", "gaussian", 1, monotone = c(1, -1, 0, 0))
)

numeric <- c("temperature", "distance")
shifted <- transform(new[numeric], temperature = temperature + 4)
grids <- raster::brick(array(as.matrix(shifted), c(nrow(new), 1, 2)))
mess <- raster::values(dismo::mess(grids, fit[numeric]))

write.csv(fit, "fit.csv", row.names = FALSE)
write.csv(new[c(predictors, "effort")], "new.csv", row.names = FALSE)
answers <- list(gbm = as.character(packageVersion("gbm")), cases = cases, mess_4_warmer = mess)
write_json(answers, "answers.json", digits = 12, auto_unbox = TRUE, null = "null")
