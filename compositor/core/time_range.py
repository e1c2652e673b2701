"""Time ranges of a recording, and the parsing and formatting of times."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple


class TimeRange(NamedTuple):
    """The half-open interval [start, end), in seconds from the start of the recording."""

    start: float
    end: float


FULL_RANGE = TimeRange(0.0, math.inf)
TIMESTAMP_TOLERANCE_SECONDS = 0.001  # The maximum error of a frame's time: Matroska stores only milliseconds.
TIME_RESOLUTION_SECONDS = 1e-6  # Of frame and span times.


def find_gaps(ranges: Iterable[TimeRange], bounds: TimeRange) -> list[TimeRange]:
    """Return the sorted intervals of `bounds` that none of `ranges` covers.

    `ranges` lie within `bounds`, in any order, and may overlap.
    """
    gaps = []
    covered_until = bounds.start
    for start, end in sorted(ranges):
        if start > covered_until:
            gaps.append(TimeRange(covered_until, start))
        covered_until = max(covered_until, end)
    if bounds.end > covered_until:
        gaps.append(TimeRange(covered_until, bounds.end))
    return gaps


def format_time(seconds: float) -> str:
    """Format `seconds` as 1:02:03.4, or as 2:03.4 within the first hour."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours, minutes = divmod(minutes, 60)
    return (f"{hours}:{minutes:02}" if hours else f"{minutes}") + f":{tenths / 10:04.1f}"


def floor_to_milliseconds(seconds: float) -> int:
    """Convert `seconds` to whole milliseconds, ignoring floating-point error below a microsecond.

    Rounding down keeps a player that seeks exactly from skipping the first frame of a chapter.
    """
    return int(round(seconds * 1000, 3))


def parse_time(text: str) -> float:
    """Convert "83.5", "1:23.5" or "0:01:23.5" to seconds. Raise `ValueError` for any other format."""
    if not re.fullmatch(r"(\d+:){0,2}(\d+\.?\d*|\.\d+)", text.strip()):
        raise ValueError(f"{text!r} is not a time: expected a value such as 83.5, 1:23.5 or 0:01:23.5")
    return sum(float(field) * 60**power for power, field in enumerate(reversed(text.split(":"))))
