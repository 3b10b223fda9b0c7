"""Deep trees, for pruning, bagging and forests.

Each tree goes to a thread.
"""
