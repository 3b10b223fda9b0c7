"""Threads, and how kernels are compiled and cached."""
