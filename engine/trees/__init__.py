"""Trees as stored, and the kernels that score them."""
