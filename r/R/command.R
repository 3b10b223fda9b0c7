# Running the `elver` command. Named arguments become its flags, so no list of them is kept here.

elver_run <- function(command, ..., json = TRUE) {
  folder <- tempfile("elver")
  dir.create(folder)
  on.exit(unlink(folder, recursive = TRUE))
  given <- list(...)
  named <- nzchar(if (is.null(names(given))) character(length(given)) else names(given))
  flags <- with_connection(given[named], given[!named])
  # Other users can read a command's arguments, but not its environment.
  secrets <- c(ELVER_TOKEN = flags[["token"]], ELVER_CALLER = "R", PYTHONUTF8 = "1")
  flags[["token"]] <- NULL
  if (!is.null(flags[["registry"]])) {
    secrets <- c(secrets, ELVER_REGISTRY = flags[["registry"]], ELVER_SERVER = "")
    flags[["registry"]] <- NULL
  }
  words <- c(
    command, if (json) "--json",
    unlist(Map(as_flag, names(flags), flags, folder)),
    "--", unlist(lapply(given[!named], as_words, "data", folder))
  )
  printed <- call_elver(words, secrets, folder)
  if (json) jsonlite::fromJSON(paste(printed, collapse = "\n"), bigint_as_char = TRUE) else printed
}

# A model remembers where it is stored.
with_connection <- function(flags, positional = list()) {
  if (!is.null(flags[["server"]]) || !is.null(flags[["registry"]])) return(flags)
  for (value in positional) {
    if (inherits(value, "elver_model")) return(utils::modifyList(attr(value, "connection"), flags))
  }
  flags
}

as_flag <- function(name, value, folder) {
  flag <- paste0("--", gsub("[_.]", "-", sub("_$", "", name)))
  if (is.null(value) || isFALSE(value)) return(NULL)
  if (isTRUE(value)) return(flag)
  if (is_table(value) || is.null(names(value))) {
    if (is.list(value) && !is_table(value)) return(unlist(lapply(value, as_flag, name = name, folder)))
    return(paste0(flag, "=", paste(as_words(value, name, folder), collapse = ",")))
  }
  pairs <- Map(function(key, item) paste0(key, "=", as_words(item, name, folder)), names(value), value)
  paste0(flag, "=", unlist(pairs))
}

as_words <- function(value, name, folder) {
  if (inherits(value, "elver_model")) return(paste0(value$name, ":", value$version))
  if (is_table(value)) return(write_table(value, name, folder))
  if (inherits(value, "integer64") || !is.double(value)) {
    return(ifelse(is.na(value), "NA", as.character(value)))
  }
  short <- sprintf("%.15g", value)
  ifelse(is.na(value) | suppressWarnings(as.numeric(short)) == value, short, sprintf("%.17g", value))
}

call_elver <- function(words, variables, folder) {
  before <- Sys.getenv(names(variables), NA, names = TRUE)
  do.call(Sys.setenv, as.list(variables))
  on.exit({
    Sys.unsetenv(names(before)[is.na(before)])
    if (!all(is.na(before))) do.call(Sys.setenv, as.list(before[!is.na(before)]))
  })
  files <- file.path(folder, c("stdout", "stderr"))
  status <- system2(elver_command(), shQuote(words), stdout = files[1], stderr = files[2])
  said <- readLines(files[2], encoding = "UTF-8", warn = FALSE)
  printed <- readLines(files[1], encoding = "UTF-8", warn = FALSE)
  is_error <- cumsum(startsWith(said, "Error: ")) > 0
  for (text in said[!is_error & nzchar(said) & !grepl("^(Usage: |Try ')", said)]) {
    message(condition(paste0(text, "\n"), c("elver_notice", "message")))
  }
  # Status 3 is a version that was stored but not promoted, as its `promotion` says.
  if (status %in% c(0, 3)) return(printed)
  text <- sub("^Error: ", "", paste(said[is_error], collapse = "\n"))
  if (!nzchar(text)) text <- paste("The elver command ended with status", status)
  # Of several species some may fail, and the rest are stored and listed.
  if (length(printed)) {
    warning(condition(text, c("elver_warning", "warning")))
    return(printed)
  }
  stop(condition(text, c(if (status == 2) "elver_input_error", "elver_error", "error")))
}

condition <- function(message, classes) {
  structure(list(message = message, call = NULL), class = c(classes, "condition"))
}

elver_command <- function() {
  found <- Sys.which(getOption("elver.command", Sys.getenv("ELVER_COMMAND", "elver")))
  if (nzchar(found)) return(unname(found))
  stop(condition(paste(
    "The elver command was not found. With Python 3.11 or later, run this in a clone of Elver:",
    "  pip install \".[r]\"",
    "If it is installed but not on the PATH, say where: options(elver.command = \"/path/to/elver\")",
    sep = "\n"
  ), c("elver_missing_command", "elver_error", "error")))
}
