"""Slide decks: loading, rasterizing and text extraction. No other package imports PyMuPDF.

`collection.DeckCollection` is the entry point. It may be used from any thread, because every PyMuPDF call
in this package runs under `mupdf_lock.lock_mupdf`.
"""
