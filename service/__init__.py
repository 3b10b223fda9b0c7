"""The gRPC server, the training worker, and the core they share."""
