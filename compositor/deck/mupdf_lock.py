"""The one lock that serializes PyMuPDF, whose documents all share a context that is not thread-safe."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

import pymupdf

_MUPDF_LOCK = RLock()


@contextmanager
def lock_mupdf() -> Iterator[None]:
    """Take exclusive, re-entrant access to PyMuPDF. Use it as a context manager or as a decorator.

    A function that takes or returns a PyMuPDF object requires its caller to hold the lock for as long as
    that object is in use. All other functions of this package acquire the lock themselves.

    MuPDF prints errors that it recovers from. That process-wide setting is off while the lock is held, and
    is then restored for the host application.
    """
    with _MUPDF_LOCK:
        was_displaying_errors = pymupdf.TOOLS.mupdf_display_errors()
        pymupdf.TOOLS.mupdf_display_errors(False)
        try:
            yield
        finally:
            pymupdf.TOOLS.mupdf_display_errors(was_displaying_errors)
