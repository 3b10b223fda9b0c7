"""The parts of the report that a manager and a reviewer read first."""
