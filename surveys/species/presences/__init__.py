"""Presence-only records beside a background, from a network, a table or grids."""
