"""Judging predictions against what was found."""
