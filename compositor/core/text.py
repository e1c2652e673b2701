"""Text formatting: sanitizing user-supplied strings, and listing number ranges."""

import re
from itertools import groupby

# Control characters, surrogates and non-characters, which are invalid in XML or would break a line.
INVALID_CHARACTER_PATTERN = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def escape_unprintable(text: str) -> str:
    """Replace unprintable characters by backslash escapes.

    File names may contain control characters, which a terminal would interpret.
    """
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def collapse_whitespace(text: str) -> str:
    """Return `text` on one line, with one space for each run of whitespace or invalid characters."""
    return " ".join(INVALID_CHARACTER_PATTERN.sub(" ", text).split())


def format_number_ranges(numbers: list[int]) -> str:
    """Format ascending `numbers` with consecutive ones as a range: [1, 2, 3, 7] gives "1-3, 7"."""
    # The difference between a number and its index is constant within a consecutive run.
    groups = groupby(enumerate(numbers), lambda indexed_number: indexed_number[1] - indexed_number[0])
    runs = ([number for _, number in group] for _, group in groups)
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs)
