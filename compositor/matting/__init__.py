"""Measurement of what a screen showed: calibration, clean plates, element states and per-frame mattes."""
