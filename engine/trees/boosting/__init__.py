"""Gradient boosting, compiled from the first residual to the last tree.

A histogram has a bin for each distinct value, or for each quantile on a large table, and the
largest child's is found by subtraction. Every row carries its leaf's id in a byte, so held-out
predictions come free. Folds go to threads; on a large table, threads share each tree. Random
numbers are a hash of the seed, tree and row, so any number of threads gives the same model.
"""
