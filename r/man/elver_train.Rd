\name{elver_train}
\alias{elver_network}
\alias{elver_snap}
\alias{elver_train}
\alias{elver_retrain}
\alias{elver_score}
\alias{elver_connectivity}
\alias{elver_evaluate}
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
elver_connectivity(lines, barriers, ..., output = NULL)
elver_evaluate(model, data, ...)
elver_explain(model, ...)
elver_report(model, output, ...)
elver_map(scored, output, ...)
}
\arguments{
  \item{lines, points, network, barriers, data, scored}{A data frame, an \code{sf} object or a path. Factors
    are classes.}
  \item{name}{The model that gets a new version.}
  \item{model}{An \code{elver_model}, or a reference such as \code{"eel"}, \code{"eel:3"} or
    \code{"eel@champion"}.}
  \item{output}{A file to write.}
  \item{\dots}{The command's flags, with underscores; see \code{\link{elver_run}}.}
}
\value{
Without \code{output}, the functions that add columns return their input with those columns, and
what the command reported as the attribute \code{"elver_result"}. Training returns an
\code{elver_model} or, for several species, a list of them.
}
