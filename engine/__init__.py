"""Fit, score, evaluate, explain and serialise models: arrays in, arrays out, no I/O."""
