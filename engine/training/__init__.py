"""What every kind's training shares: the data rules, folds and choosing."""
