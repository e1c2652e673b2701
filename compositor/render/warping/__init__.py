"""Resampling between page space and frame space."""
