"""Records with a row for each species seen: long tables and presences, as a model for each."""
