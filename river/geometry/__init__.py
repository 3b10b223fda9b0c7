"""Lines as arrays of vertices, measured in metres on the ground."""
