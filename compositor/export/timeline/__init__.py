"""Timelines for editing software: one model in whole frames, and one module per interchange format."""
