"""A model and its totals in words and in tables of text. Nothing here draws."""
