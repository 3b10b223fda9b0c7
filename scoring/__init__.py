"""Scoring tables, partitions and grids, a batch at a time."""
