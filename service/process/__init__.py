"""The service put together: as a server, as a worker, or inside the caller."""
