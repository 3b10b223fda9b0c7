"""Averages of models, fitted together or stored apart."""
