"""The river network: arrays and geometries in, arrays out. No files and no models."""
