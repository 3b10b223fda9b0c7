# Data frames travel as Parquet, which keeps factors, NA and every digit.

is_table <- function(value) is.data.frame(value) || inherits(value, "SpatRaster")

write_table <- function(data, name, folder) {
  path <- file.path(tempfile("", folder), name)
  dir.create(dirname(path))
  if (inherits(data, "SpatRaster")) {
    terra::writeRaster(data, paste0(path, ".tif"), datatype = "FLT8S")
    return(paste0(path, ".tif"))
  }
  metadata <- c(elver = attr(data, "elver", exact = TRUE))
  geometry <- attr(data, "sf_column")
  columns <- lapply(as.list(data), function(column) {
    if (inherits(column, "integer64")) return(as.character(column))
    if (inherits(column, "units")) return(as.numeric(column))
    column
  })
  columns <- columns[!vapply(columns, function(x) is.list(x) || !is.null(dim(x)), NA)]
  if (inherits(data, "sf")) {
    columns[[geometry]] <- unclass(sf::st_as_binary(data[[geometry]]))
    crs <- sf::st_crs(data)$wkt
    described <- list(encoding = "WKB", geometry_types = I(character()), crs = crs)
    geo <- list(version = "1.1.0", primary_column = geometry, columns = list())
    geo$columns[[geometry]] <- described
    metadata <- c(metadata, geo = jsonlite::toJSON(geo, auto_unbox = TRUE, na = "null"))
  }
  table <- structure(columns, class = "data.frame", row.names = seq_len(nrow(data)))
  nanoparquet::write_parquet(table, paste0(path, ".parquet"), metadata = metadata)
  paste0(path, ".parquet")
}

# Runs a command that adds columns to the rows of `data`. With no output, gives `data` with them.
add_columns <- function(command, arguments, data, output) {
  if (!is.null(output)) {
    return(invisible(do.call(elver_run, c(command, arguments, output = output))))
  }
  if (!is.data.frame(data)) {
    stop(condition("Give `output` for a file or a raster.", c("elver_input_error", "elver_error", "error")))
  }
  folder <- tempfile("elver")
  dir.create(folder)
  on.exit(unlink(folder, recursive = TRUE))
  path <- file.path(folder, "output.parquet")
  result <- do.call(elver_run, c(command, arguments, output = path))
  written <- nanoparquet::read_parquet(path)
  # The input's own columns are never read back, so they stay exactly as they were.
  for (name in setdiff(names(written), names(data))) {
    if (!is.list(written[[name]])) data[[name]] <- written[[name]]
  }
  notes <- nanoparquet::read_parquet_metadata(path)$file_meta_data$key_value_metadata[[1]]
  attr(data, "elver") <- utils::tail(notes$value[notes$key == "elver"], 1)
  attr(data, "elver_result") <- result
  data
}
