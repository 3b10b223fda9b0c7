\name{elver_model}
\alias{elver_model}
\alias{elver_list}
\alias{elver_compare}
\alias{elver_promote}
\alias{elver_rollback}
\alias{elver_history}
\alias{elver_import}
\alias{elver_export}
\title{Stored versions}
\description{
Look versions up, label them and move them, and bring in a fit from \pkg{gbm} or \pkg{dismo}.
}
\usage{
elver_model(model, ...)
elver_list(...)
elver_compare(...)
elver_promote(model, alias, ...)
elver_rollback(name, alias, ...)
elver_history(name, ...)
elver_import(fit, name = NULL, ...)
elver_export(model, output, ...)
}
\arguments{
  \item{model}{An \code{elver_model}, or a reference such as \code{"eel"}, \code{"eel:3"} or
    \code{"eel@champion"}.}
  \item{name}{A model's name.}
  \item{alias}{Such as \code{"champion"}.}
  \item{fit}{A \code{gbm} object, or the path of an \file{.rds}, \file{.RData} or exported file.}
  \item{output}{A new file. It includes the training data.}
  \item{\dots}{The command's flags, with underscores, as listed in \link{elver_options}.}
}
\value{
An \code{elver_model} or, for several versions or moves, a data frame.
}
\examples{
# Simulated surveys, and a registry that is thrown away.
registry <- paste0("sqlite:///", tempfile(fileext = ".db"))
set.seed(1)
surveys <- data.frame(temp = runif(200, 8, 20), forest = runif(200))
surveys$eel <- rbinom(200, 1, plogis(surveys$temp - 14))
eel <- elver_train("eel", surveys, response = "eel", trees = 100, registry = registry)
file <- elver_export(eel, tempfile(fileext = ".elver"))
copy <- elver_import(file, "eel", registry = registry)
elver_list(registry = registry)
elver_compare("eel:1", "eel:2", registry = registry)

elver_promote(eel, "champion")
elver_promote(copy, "champion")
elver_rollback("eel", "champion", registry = registry)
elver_history("eel", registry = registry)
elver_model("eel@champion", registry = registry)
}
