"""Penalised additive models."""
