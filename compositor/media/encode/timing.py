"""The output's timestamps, which keep a constant frame rate constant.

Matroska, WebM and FLV round timestamps to the millisecond, and MPEG-TS cannot represent 23.976 fps. In an MP4
or MOV, such rounded timestamps would be a variable frame rate, which editing software handles poorly.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from compositor.media.decode.video_reader import VideoReader

NTSC_RATE_FACTOR = Fraction(1000, 1001)
# A recording that was remuxed from Matroska has a finer time base, but keeps the rounding.
REMUX_ROUNDING_SECONDS = Fraction(1, 1000)
ROUNDING_OFFSET = 0.500001  # A file may be exactly half a period late, and all its frames must round alike.
MAX_REPEATED_FRACTION = 0.25  # With more gaps the rate is variable by design, as in a screen recording.


@dataclass(frozen=True)
class OutputTiming:
    """Maps the source's timestamps to the output's. `start_pts`, in source ticks, becomes time 0."""

    time_base: Fraction  # The output's.
    frame_rate: Fraction
    source_time_base: Fraction
    start_pts: int
    grid_origin_pts: int | None = None  # The first frame's, if all frames are moved to the `frame_rate` grid.
    repeats_frames: bool = False  # Whether a frame that lasts several periods is written once for each.

    @classmethod
    def from_frames(
        cls, source: VideoReader, frame_pts: Sequence[int], start_pts: int, can_repeat_frames: bool
    ) -> OutputTiming:
        """Return the timing for frames of `source` at `frame_pts`, which may be in any order.

        If all are within rounding error of one constant frame rate, they are snapped to it. Otherwise they
        are only shifted by `start_pts`. With `can_repeat_frames`, for a codec without inter prediction, the
        rate also stays constant across damage and between source files, whose frames then move by up to half
        a period.
        """
        time_base = source.time_base
        sorted_pts = np.sort(frame_pts)
        file_start_times = source.recording.file_start_times[1:] if can_repeat_frames else []
        split_indices = np.searchsorted(sorted_pts, [source.to_ticks(time) for time in file_start_times])
        for frame_rate in _list_candidate_rates(source.frame_rate) if frame_pts else ():
            positions = (sorted_pts - sorted_pts[0]) * float(time_base * frame_rate)
            frame_indices = np.floor(positions + ROUNDING_OFFSET)
            # A tick as long as a frame, as in AVI, is no rounding error.
            tick_seconds = time_base if 2 * time_base * frame_rate < 1 else 0
            max_error_periods = (tick_seconds + REMUX_ROUNDING_SECONDS) * frame_rate
            errors_by_file = filter(len, np.split(positions - frame_indices, split_indices))
            if np.diff(frame_indices).all() and all(
                np.ptp(errors) <= max_error_periods for errors in errors_by_file
            ):
                has_few_gaps = positions[-1] < (1 + MAX_REPEATED_FRACTION) * len(positions)
                return cls(
                    _choose_time_base(time_base, frame_rate),
                    frame_rate,
                    time_base,
                    start_pts,
                    grid_origin_pts=int(sorted_pts[0]),
                    repeats_frames=can_repeat_frames and bool(has_few_gaps),
                )
        return cls(time_base, source.frame_rate, time_base, start_pts)

    def list_intervals(self, source_pts: int, source_duration_ticks: int) -> list[tuple[int, int]]:
        """Return the output (pts, duration) of the source frame at `source_pts`, in ticks of `time_base`.

        There is one item, or with `repeats_frames`, one for each frame period that the frame lasts.
        """
        if self.grid_origin_pts is None:
            return [(source_pts - self.start_pts, source_duration_ticks)]
        periods_per_source_tick = self.source_time_base * self.frame_rate
        period_ticks = round(1 / (self.frame_rate * self.time_base))
        origin_ticks = round((self.grid_origin_pts - self.start_pts) * self.source_time_base / self.time_base)
        offset_ticks = source_pts - self.grid_origin_pts
        start_index = math.floor(offset_ticks * periods_per_source_tick + ROUNDING_OFFSET)
        end_position = (offset_ticks + source_duration_ticks) * periods_per_source_tick
        end_index = max(start_index + 1, math.floor(end_position + ROUNDING_OFFSET))
        step = 1 if self.repeats_frames else end_index - start_index
        return [
            (origin_ticks + index * period_ticks, step * period_ticks)
            for index in range(start_index, end_index, step)
        ]


def _list_candidate_rates(nominal_rate: Fraction) -> list[Fraction]:
    """Return the nearest integer and NTSC rates, nearest first, and then `nominal_rate` itself.

    A nominal rate may be rounded too: FFmpeg reads 60000/1001 from Matroska as 19001/317.
    """
    integer_rate = Fraction(max(1, round(nominal_rate)))
    standard_rates = integer_rate, integer_rate * NTSC_RATE_FACTOR
    return [*sorted(standard_rates, key=lambda rate: abs(rate - nominal_rate)), nominal_rate]


def _choose_time_base(source_time_base: Fraction, frame_rate: Fraction) -> Fraction:
    """Return a time base, at least as fine as `source_time_base`, in which a frame lasts whole ticks."""
    if (1 / (frame_rate * source_time_base)).denominator == 1:
        return source_time_base
    return Fraction(1, frame_rate.numerator * math.ceil(1 / (source_time_base * frame_rate.numerator)))
