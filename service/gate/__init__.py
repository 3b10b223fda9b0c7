"""What every call passes, over gRPC or HTTP: access, admission, limits and metrics."""
