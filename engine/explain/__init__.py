"""Explaining a fitted model."""
