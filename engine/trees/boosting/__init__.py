"""Gradient boosting, compiled from the first residual to the last tree."""
