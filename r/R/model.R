# A stored version: what `elver show --json` prints, and where it is stored.

as_models <- function(shown, flags) {
  connection <- connection_of(flags)
  if (!is.data.frame(shown)) return(structure(shown, class = "elver_model", connection = connection))
  stored <- if (is.null(shown$version)) shown[0, ] else shown[!is.na(shown$version), ]
  refs <- stats::setNames(sprintf("%s:%s", stored$name, stored$version), stored$name)
  lapply(refs, function(ref) suppressMessages(do.call(elver_model, c(ref, connection, flags["token"]))))
}

# Settled now, so that a later setwd() does not lose the registry. A token is never kept.
connection_of <- function(flags) {
  connection <- Filter(Negate(is.null), flags[intersect(names(flags), c("server", "registry", "ca_file"))])
  if (!is.null(connection$server)) return(connection)
  if (is.null(connection$registry)) {
    if (nzchar(Sys.getenv("ELVER_SERVER"))) return(c(connection, server = Sys.getenv("ELVER_SERVER")))
    # One named in the environment may hold a password, which a saved workspace must not.
    if (!grepl("^(sqlite:|$)", Sys.getenv("ELVER_REGISTRY"))) return(connection)
    connection$registry <- sub("^$", "sqlite:///elver.db", Sys.getenv("ELVER_REGISTRY"))
  }
  if (startsWith(connection$registry, "sqlite:///")) {
    path <- normalizePath(substring(connection$registry, 11), "/", mustWork = FALSE)
    connection$registry <- paste0("sqlite:///", path)
  }
  connection
}

predict.elver_model <- function(object, newdata, type = c("response", "link"), ...) {
  newdata <- as.data.frame(newdata)
  if (!nrow(newdata)) return(numeric())
  scored <- elver_score(object, newdata, scale = match.arg(type), ...)
  # The first column to be added, which is prediction_2 if the input has a prediction of its own.
  scored[[setdiff(names(scored), names(newdata))[1]]]
}

print.elver_model <- function(x, ...) {
  cat(sprintf(
    "Elver model %s:%d: %s, %s, of %s\n%d sites, %d predictors, %d trees\n", x$name, x$version,
    x$kind, x$family, x$response, x$training$sites, length(x$predictors), x$trees
  ))
  held_out <- unlist(x$cv[c("deviance", "auc", "correlation")])
  if (length(held_out)) cat("Held out: ", toString(sprintf("%s %.3f", names(held_out), held_out)), "\n", sep = "")
  for (notice in x$notices) cat(strwrap(notice), sep = "\n")
  invisible(x)
}

summary.elver_model <- function(object, ...) {
  influence <- sort(unlist(object$influence), decreasing = TRUE)
  data.frame(var = names(influence), rel.inf = unname(influence))
}

plot.elver_model <- function(x, predictors = utils::head(summary(x)$var, 12), ...) {
  curves <- elver_explain(x, parts = "curves", predictors = predictors, ...)$curves
  columns <- ceiling(sqrt(nrow(curves)))
  layout <- c(ceiling(nrow(curves) / columns), columns)
  before <- graphics::par(mfrow = layout, mar = c(4.5, 4.5, 1, 1), las = 1)
  on.exit(graphics::par(before))
  limits <- range(unlist(curves[intersect(names(curves), c("response", "lower", "upper"))]))
  for (row in seq_len(nrow(curves))) {
    name <- curves$predictor[row]
    along <- curves$x[[row]]
    at <- if (is.character(along)) seq_along(along) else along
    graphics::plot(
      at, curves$response[[row]], type = if (is.character(along)) "p" else "l", pch = 19,
      ylim = limits, xaxt = if (is.character(along)) "n" else "s", ylab = x$response,
      xlab = sprintf("%s (%.1f%%)", name, x$influence[[name]])
    )
    if (is.character(along)) graphics::axis(1, at, along, las = 2, cex.axis = 0.75)
    for (bound in list(curves$lower[[row]], curves$upper[[row]])) {
      if (length(bound)) graphics::lines(at, bound, type = if (is.character(along)) "p" else "l", lty = 2, pch = "-")
    }
  }
  invisible(curves)
}
