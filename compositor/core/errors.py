"""Errors that the user can correct. Each message is one line with the cause and the remedy."""


class EnhanceError(Exception):
    """The base class of every error that this package raises intentionally."""


class InputError(EnhanceError):
    """A video, deck, plan, preset or option is missing or invalid."""


class OutputError(EnhanceError):
    """An output cannot be written, or would replace a protected file."""


class BusyError(OutputError):
    """Another run holds the lock on the same output."""


class ClusterError(EnhanceError):
    """The scheduler or its workers cannot be reached."""


class NoMatchError(EnhanceError):
    """No page of the decks appears in the video."""
