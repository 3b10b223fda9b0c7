"""What a scenario changes, and how that reaches the predictors derived along the river."""
