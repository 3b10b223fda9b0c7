"""HTTP: a translation to the same handlers as gRPC, and maps for browsers and GIS."""
