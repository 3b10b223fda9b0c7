"""From gRPC to the handlers: access, admission, parsing and metrics."""
