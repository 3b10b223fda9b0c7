"""A fitted model: its function, its summary and its predictions."""
