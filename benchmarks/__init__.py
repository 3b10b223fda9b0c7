"""Elver against its peers."""
