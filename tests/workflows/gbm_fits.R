# Fits each sort of object to simulated data, and saves it with R's own predictions for new rows.
suppressMessages({library(gbm); library(dismo)})
set.seed(1)

simulate <- function(n) {
  d <- data.frame(
    warmth = rnorm(n), `bed slope` = rexp(n), check.names = FALSE,
    cover = factor(sample(c("bush", "tōtara", "town", "3"), n, TRUE), c("town", "bush", "tōtara", "3")),
    size = factor(sample(c("small", "middling", "large"), n, TRUE), c("small", "middling", "large"), ordered = TRUE),
    depth = sample(c(-9999, 1:4), n, TRUE), log_effort = rnorm(n, 0, 0.3), trust = runif(n, 0.5, 2))
  link <- with(d, 1.5 * warmth - `bed slope` + (cover == "bush") + as.integer(size) - 2 + (depth < 0))
  d$seen <- rbinom(n, 1, plogis(link))
  d$count <- rpois(n, exp(link / 2 + d$log_effort))
  d$mass <- link + rnorm(n)
  for (name in c("warmth", "cover", "size")) d[[name]][runif(n) < 0.1] <- NA
  d
}
d <- simulate(400)
new <- simulate(300)
x <- c("warmth", "cover", "size", "depth")
terms <- c(x, "`bed slope`")
boost <- function(response, family, ..., with = terms) {
  gbm(reformulate(with, response), family, d, n.trees = 60, interaction.depth = 3, n.cores = 1, ...)
}
quietly <- function(fit) { capture.output(result <- suppressWarnings(fit)); result }

fits <- quietly(list(
  bernoulli = boost("seen", "bernoulli", cv.folds = 3, shrinkage = 0.3),
  adaboost = boost("seen", "adaboost", var.monotone = c(1, 0, 1, 0, -1)),
  gaussian = boost("mass", "gaussian", train.fraction = 0.8, shrinkage = 0.4),
  laplace = boost("mass", "laplace", keep.data = FALSE),
  poisson = gbm(count ~ warmth + cover + offset(log_effort), "poisson", d, weights = trust, n.trees = 60),
  matrix = gbm.fit(d[x], d$seen, n.trees = 60, shrinkage = 0.1, interaction.depth = 2, verbose = FALSE),
  step = gbm.step(d, x, "seen", tree.complexity = 2, learning.rate = 0.005, max.trees = 600, n.folds = 3, plot.main = FALSE),
  fixed = gbm.fixed(d, match(x, names(d)), match("seen", names(d)), n.trees = 80, learning.rate = 0.05)
))
fits$more <- quietly(gbm.more(fits$matrix, 20))
# The manual gives 0 for a level that a node never saw.
fits$unseen <- fits$bernoulli
fits$unseen$c.splits <- lapply(fits$unseen$c.splits, function(sides) replace(sides, 2, 0L))

# A raster's values, in single precision, some of them right beside a cut.
single <- function(values) readBin(writeBin(values, raw(), size = 4), "double", length(values), size = 4)
d$warmth <- round(d$warmth * 5) / 5
fits$rounded <- quietly(boost("seen", "bernoulli"))
new$warmth[1:150] <- single(round(new$warmth[1:150], 1))
new$warmth[is.na(new$warmth)] <- NA  # which single precision made NaN

expected <- lapply(fits, function(fit) {
  rows <- if (is.null(fit$Terms)) new[x] else new
  chosen <- if (is.null(fit$gbm.call)) list() else list(n.trees = fit$gbm.call$best.trees)
  link <- suppressMessages(suppressWarnings(do.call(predict, c(list(fit, rows), chosen))))
  if (is.null(attr(fit$Terms, "offset"))) link else link + new$log_effort
})
for (name in names(fits)) saveRDS(fits[[name]], paste0(name, ".rds"))
step <- fits$step
save(step, d, file = "one.RData")
with(fits, save(poisson, matrix, file = "two.RData", compress = "xz", version = 2))

# Environments of each sort, with numbers that could be taken for their markers.
held <- list(base = .BaseNamespaceEnv, mean = mean, stats = as.environment("package:stats"), n = 250L)
held$long <- seq_len(252) + 0
suppressWarnings({
  saveRDS(held, "held-xdr.rds", compress = "bzip2")
  saveRDS(held, "held-ascii.rds", ascii = TRUE, compress = FALSE)
  writeBin(serialize(held, NULL, xdr = FALSE), "held-native.rds")
})

refused <- quietly(list(
  transformed = boost("seen", "bernoulli", with = c("warmth", "log(trust)")),
  effort = boost("count", "poisson", with = c("warmth", "depth", "offset(log(trust))")),
  quantile = boost("mass", list(name = "quantile", alpha = 0.2)),
  blank = gbm.fit(data.frame(gear = factor(rep(c("", "net"), 200)), d["warmth"]), d$seen, verbose = FALSE),
  linear = lm(mass ~ warmth, d),
  gutted = structure(fits$matrix[names(fits$matrix) != "trees"], class = "gbm")
))
for (name in names(refused)) saveRDS(refused[[name]], paste0(name, ".rds"))

influence <- summary(fits$step, n.trees = fits$step$gbm.call$best.trees, plotit = FALSE)
answers <- list(new = new, expected = expected, influence = influence)
writeLines(jsonlite::toJSON(answers, dataframe = "columns", digits = I(17), na = "null"), "answers.json")
