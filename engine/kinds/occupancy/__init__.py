"""Occupancy models (MacKenzie et al. 2002): whether a species is there, and whether it is found.

One part predicts occupancy from the place, and one detection from the visit. Both are fitted to the
likelihood of each site's history of visits. To the steps that all kinds share, the model is their
product, the chance of a catch. `presence` then makes a model of the first part alone.
"""
