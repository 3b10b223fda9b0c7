"""Tables, layers and rasters in and out; river topology; batch scoring."""
