"""One module for each format, which opens it as a Source or writes batches to it."""
