\name{elver_train}
\alias{elver_network}
\alias{elver_snap}
\alias{elver_train}
\alias{elver_retrain}
\alias{elver_score}
\alias{elver_predict}
\alias{elver_copy}
\alias{elver_show}
\alias{elver_connectivity}
\alias{elver_evaluate}
\alias{elver_trend}
\alias{elver_explain}
\alias{elver_report}
\alias{elver_map}
\title{From river lines and surveys to a map}
\description{
The steps of a whole job. \code{vignette("eels", "elver")} goes through them.
}
\usage{
elver_network(lines, ..., output = NULL)
elver_snap(points, network, ..., output = NULL)
elver_train(name, data, ...)
elver_retrain(model, data, ...)
elver_score(model, data, ..., output = NULL)
elver_predict(model, places, network, ..., output = NULL)
elver_copy(data, output, ...)
elver_show(data, ...)
elver_connectivity(lines, barriers, ..., output = NULL)
elver_evaluate(model, data, ...)
elver_trend(data, ...)
elver_explain(model, ...)
elver_report(model, output, ...)
elver_map(scored, output, ...)
}
\arguments{
  \item{lines, points, places, network, barriers, data, scored}{A data frame, an \code{sf} object, a path or
    an address such as \code{"registry:waikato"}. Factors are classes.}
  \item{name}{The model that gets a new version.}
  \item{model}{An \code{elver_model}, or a reference such as \code{"eel"}, \code{"eel:3"} or
    \code{"eel@champion"}.}
  \item{output}{A file or an address to write.}
  \item{\dots}{The command's flags, with underscores, as listed in \link{elver_options}.}
}
\value{
Without \code{output}, the functions that add columns return their input with those columns, and
what the command reported as the attribute \code{"elver_result"}. Training returns an
\code{elver_model} or, for several species, a list of them.
}
\examples{
# Simulated surveys, and a registry that is thrown away.
registry <- paste0("sqlite:///", tempfile(fileext = ".db"))
set.seed(1)
surveys <- data.frame(temp = runif(200, 8, 20), forest = runif(200))
surveys$eel <- rbinom(200, 1, plogis(surveys$temp - 14))
eel <- elver_train("eel", surveys, response = "eel", trees = 100, registry = registry)
elver_explain(eel, parts = "curves")$curves$predictor
elver_report(eel, tempfile(fileext = ".html"))

later <- data.frame(temp = runif(100, 8, 20), forest = runif(100))
later$eel <- rbinom(100, 1, plogis(later$temp - 14))
elver_evaluate(eel, later)$auc
elver_retrain(eel, rbind(surveys, later))

surveys$year <- sample(1990:2020, 200, replace = TRUE)
elver_trend(surveys, response = "eel", time = "year")$per_decade

if (requireNamespace("sf", quietly = TRUE)) {
  # Two streams that join, and a dam on one of them.
  lines <- sf::st_as_sf(crs = 2193, wkt = "shape", data.frame(
    temp = c(10, 14, 18), forest = c(1, 0.5, 0),
    shape = c("LINESTRING (1800000 5802000, 1800000 5801000)",
              "LINESTRING (1801000 5802000, 1800000 5801000)",
              "LINESTRING (1800000 5801000, 1800000 5800000)")
  ))
  dams <- sf::st_as_sf(data.frame(x = 1800010, y = 5801500), coords = 1:2, crs = 2193)
  rivers <- elver_network(lines)
  elver_snap(dams, rivers)
  elver_connectivity(rivers, dams)
  scored <- tempfile(fileext = ".gpkg")
  elver_score(eel, rivers, output = scored)
  elver_map(scored, tempfile(fileext = ".png"))

  elver_copy(rivers, "registry:streams", registry = registry)
  elver_score(eel, "registry:streams", output = "registry:eel-map")
  elver_show("registry:eel-map", registry = registry)$stale
  elver_predict(eel, dams, "streams")
}
}
