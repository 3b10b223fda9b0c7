"""Deep trees, for pruning, bagging and forests."""
