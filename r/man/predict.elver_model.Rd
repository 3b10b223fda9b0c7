\name{predict.elver_model}
\alias{predict.elver_model}
\alias{print.elver_model}
\alias{summary.elver_model}
\alias{plot.elver_model}
\title{Methods for a model}
\description{
A model is a list of its settings and scores, which remembers the registry or server that holds it.
}
\usage{
\method{predict}{elver_model}(object, newdata, type = c("response", "link"), ...)
\method{print}{elver_model}(x, ...)
\method{summary}{elver_model}(object, ...)
\method{plot}{elver_model}(x, predictors = utils::head(summary(x)$var, 12), ...)
}
\arguments{
  \item{object, x}{An \code{elver_model}.}
  \item{newdata}{A data frame, \code{sf} object or matrix, with the predictors by name.}
  \item{type}{The scale. Unlike in \pkg{gbm}, the default is the response, and any offset is included.}
  \item{predictors}{Those whose curves are drawn.}
  \item{\dots}{The command's flags, with underscores, as listed in \link{elver_options}.}
}
\value{
\code{predict} gives a numeric vector, so it works with \code{terra::predict}. \code{summary} gives
each predictor's relative influence, as \pkg{gbm}'s does. \code{plot} draws partial dependence.
}
\examples{
# Simulated surveys, and a registry that is thrown away.
registry <- paste0("sqlite:///", tempfile(fileext = ".db"))
set.seed(1)
surveys <- data.frame(temp = runif(200, 8, 20), forest = runif(200))
surveys$eel <- rbinom(200, 1, plogis(surveys$temp - 14))
eel <- elver_train("eel", surveys, response = "eel", trees = 100, registry = registry)

print(eel)
summary(eel)
predict(eel, data.frame(temp = c(10, 18), forest = 0.5))
plot(eel)
}
