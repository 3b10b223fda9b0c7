\name{elver_run}
\alias{elver_run}
\title{Run any Elver command}
\description{
Every function in this package calls the \code{elver} command through this one, so its flags
are their arguments. \link{elver_options} lists them.
}
\usage{
elver_run(command, ..., json = TRUE)
}
\arguments{
  \item{command}{Such as \code{"tag"}, or \code{c("jobs", "list")}.}
  \item{\dots}{Unnamed values are the command's arguments. Named ones are its flags:
    \code{tree_complexity = 5}, \code{simplify = TRUE}, \code{predictors = c("a", "b")},
    \code{set = list(method = "net")}. A data frame, \code{sf} object or \code{SpatRaster} can stand
    for any file. \code{server}, \code{token} and \code{ca_file} reach a server, and
    \code{registry} names a database; the default is \file{elver.db} in the working directory.}
  \item{json}{Whether the command prints JSON.}
}
\value{
What the command printed: parsed, or as lines.
}
\section{Conditions}{
Errors have the class \code{elver_error}, and \code{elver_input_error} too if the data or an argument
is wrong. Notices are messages of the class \code{elver_notice}.
}
\section{Finding the command}{
It is looked for in \code{options(elver.command)}, then \env{ELVER_COMMAND}, then on the path.
}
\examples{
cat(elver_run("train", help = TRUE, json = FALSE), sep = "\\n")
}
