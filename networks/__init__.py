"""A file of river lines as a linked network, with its predictors and the record of them."""
