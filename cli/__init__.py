"""The elver command."""
