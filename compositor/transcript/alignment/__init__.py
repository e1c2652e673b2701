"""Alignment of a transcript's sentences with a deck's pages."""
