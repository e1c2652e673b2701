"""Timeline frame rates, frame indices and SMPTE timecode."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction

from compositor.core.errors import InputError
from compositor.core.time_range import TIMESTAMP_TOLERANCE_SECONDS

NTSC_FACTOR = Fraction(1000, 1001)
# Relative. Containers store 30000/1001 as 2997/100, which is within it. 30 is five times as far away.
NTSC_RATE_TOLERANCE = 2e-4
MAX_FRAME_RATE = 240
DROP_FRAME_RATES = (30 * NTSC_FACTOR, 60 * NTSC_FACTOR)
TIMECODE_PATTERN = re.compile(
    r"(?P<hours>[01]?\d|2[0-3]):(?P<minutes>[0-5]\d):(?P<seconds>[0-5]\d)(?P<separator>[:;])(?P<frames>\d{1,3})"
)


def get_timeline_rate(frame_rate: Fraction) -> Fraction:
    """Round `frame_rate` to one that editing software supports: an integer, or 1000/1001 of an integer."""
    integer_rate = max(1, min(round(frame_rate), MAX_FRAME_RATE))
    ntsc_rate = integer_rate * NTSC_FACTOR
    return ntsc_rate if abs(frame_rate / ntsc_rate - 1) < NTSC_RATE_TOLERANCE else Fraction(integer_rate)


def time_to_frame_index(time: float, frame_rate: Fraction) -> int:
    """Return the index of the first frame at or after `time`, in seconds, allowing for rounded timestamps."""
    return max(0, math.ceil((time - TIMESTAMP_TOLERANCE_SECONDS) * frame_rate))


@dataclass(frozen=True)
class Timecode:
    """An SMPTE timecode. Adding an integer advances it by that many frames.

    Drop-frame timecode skips the first labels of nine minutes in ten, so that it stays close to real time.
    """

    frame_index: int  # Frames since 00:00:00:00.
    frame_rate: Fraction
    is_drop_frame: bool = False

    @classmethod
    def parse(cls, text: str, frame_rate: Fraction) -> Timecode:
        """Parse HH:MM:SS:FF, or HH:MM:SS;FF for drop-frame.

        Raises:
            InputError: `text` is malformed, or no frame has that timecode at `frame_rate`.
        """
        match = TIMECODE_PATTERN.fullmatch(text)
        if not match:
            raise InputError(f"timecode {text!r} is invalid: use HH:MM:SS:FF, or HH:MM:SS;FF for drop-frame")
        zero = cls(0, frame_rate, is_drop_frame=match["separator"] == ";")
        if zero.is_drop_frame and frame_rate not in DROP_FRAME_RATES:
            raise InputError(
                f"drop-frame is for 29.97 and 59.94 fps, and the video has {float(frame_rate):.5g} fps: "
                f"replace ';' with ':' in timecode {text}"
            )
        total_minutes = 60 * int(match["hours"]) + int(match["minutes"])
        frame_field = int(match["frames"])
        label_index = (60 * total_minutes + int(match["seconds"])) * zero.timebase + frame_field
        dropped_label_count = zero._dropped_labels_per_minute * (total_minutes - total_minutes // 10)
        timecode = zero + (label_index - dropped_label_count)
        if timecode._label_index != label_index or frame_field >= zero.timebase:
            raise InputError(
                f"timecode {text} does not exist at {float(frame_rate):.5g} fps: correct its frame number"
            )
        return timecode

    @property
    def timebase(self) -> int:
        """The number of labels per second, such as 30 at 29.97 fps."""
        return round(self.frame_rate)

    def __add__(self, frame_count: int) -> Timecode:
        return Timecode(self.frame_index + frame_count, self.frame_rate, self.is_drop_frame)

    def __str__(self) -> str:
        seconds, frames = divmod(self._label_index, self.timebase)
        separator = ";" if self.is_drop_frame else ":"
        return f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{separator}{frames:02}"

    @property
    def _dropped_labels_per_minute(self) -> int:
        """For drop-frame, 2 at 29.97 fps and 4 at 59.94 fps. Otherwise 0."""
        return self.timebase // 15 if self.is_drop_frame else 0

    @property
    def _label_index(self) -> int:
        """`frame_index` plus the number of labels dropped before that frame."""
        dropped_per_minute = self._dropped_labels_per_minute
        frames_per_short_minute = 60 * self.timebase - dropped_per_minute
        frames_per_ten_minutes = 10 * frames_per_short_minute + dropped_per_minute
        ten_minute_count, remainder = divmod(self.frame_index, frames_per_ten_minutes)
        minute_count = max(0, remainder - dropped_per_minute) // frames_per_short_minute
        return self.frame_index + dropped_per_minute * (9 * ten_minute_count + minute_count)
