"""Explaining a fitted model."""

from .explanation import explain

__all__ = ["explain"]
