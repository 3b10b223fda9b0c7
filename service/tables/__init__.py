"""Stored tables: how they are laid out in pieces, and what each version says of itself."""
