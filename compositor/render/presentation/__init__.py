"""Layouts and grading."""
