"""The columns that `network` adds: sampled from other layers, or derived along the river."""
