# A function for each job. `...` are the command's flags, with underscores.

elver_network <- function(lines, ..., output = NULL) {
  add_columns("network", list(lines, ...), lines, output)
}

elver_snap <- function(points, network, ..., output = NULL) {
  add_columns("snap", list(points, network = network, ...), points, output)
}

elver_connectivity <- function(lines, barriers, ..., output = NULL) {
  add_columns("connectivity", list(lines, barriers = barriers, ...), barriers, output)
}

elver_score <- function(model, data, ..., output = NULL) {
  add_columns("score", list(model, data, ...), data, output)
}

elver_predict <- function(model, places, network, ..., output = NULL) {
  add_columns("predict", list(model, places, network = network, ...), places, output)
}

elver_copy <- function(data, output, ...) invisible(elver_run("copy", data, output = output, ...))

elver_show <- function(data, ...) elver_run("show", data, ...)

elver_train <- function(name, data, ...) as_models(elver_run("train", name, data, ...), list(...))

elver_retrain <- function(model, data, ...) {
  as_models(elver_run("retrain", model, data, ...), with_connection(list(...), list(model)))
}

elver_evaluate <- function(model, data, ...) elver_run("evaluate", model, data, ...)

elver_trend <- function(data, ...) elver_run("trend", data, ...)

elver_explain <- function(model, ...) elver_run("explain", model, ...)

elver_report <- function(model, output, ...) {
  elver_run("report", model, output = output, ..., json = FALSE)
  invisible(output)
}

elver_map <- function(scored, output, ...) {
  elver_run("map", scored, output = output, ...)
  invisible(output)
}

elver_model <- function(model, ...) {
  as_models(elver_run("show", model, ...), with_connection(list(...), list(model)))
}

elver_list <- function(...) elver_run("list", ...)

elver_compare <- function(...) elver_run("compare", ...)

elver_promote <- function(model, alias, ...) invisible(elver_run("promote", model, alias, ...))

elver_rollback <- function(name, alias, ...) invisible(elver_run("rollback", name, alias, ...))

elver_history <- function(name, ...) elver_run("history", name, ...)

elver_import <- function(fit, name = NULL, ...) {
  if (inherits(fit, "gbm")) {
    folder <- tempfile("elver")
    dir.create(folder)
    on.exit(unlink(folder, recursive = TRUE))
    saveRDS(fit, file.path(folder, "model.rds"))
    fit <- file.path(folder, "model.rds")
  }
  as_models(elver_run("import", fit, name = name, ...), list(...))
}

elver_export <- function(model, output, ...) {
  elver_run("export", model, output = output, ..., json = FALSE)
  invisible(output)
}
