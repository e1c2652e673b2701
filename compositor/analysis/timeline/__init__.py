"""Conversion of per-sample page scores to frame-accurate spans."""
