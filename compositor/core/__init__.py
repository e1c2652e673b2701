"""Errors, files, time ranges and concurrency, on the standard library alone."""
