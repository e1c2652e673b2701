"""Transcripts, and their alignment with the pages of a deck."""
