"""The gRPC contract, and tables to and from its messages."""
