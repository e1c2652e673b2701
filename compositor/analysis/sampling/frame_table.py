"""The times of all frames of a recording."""

from dataclasses import dataclass

from compositor.core.time_range import TimeRange
from compositor.plan.issues import Issue


@dataclass(frozen=True)
class FrameTable:
    """The times of all frames, and the ranges that failed to decode or that the keyframe scan skipped."""

    times: list[float]  # Seconds: the start of every frame, followed by the end of the last.
    decode_errors: list[Issue]
    skipped_frames: list[range]  # The frame indices of each gap that was never decoded, in time order.

    @property
    def frame_count(self) -> int:
        return len(self.times) - 1

    def list_skipped_ranges(self) -> list[TimeRange]:
        """Return the times of the two decoded frames around each gap that was never decoded."""
        return [TimeRange(self.times[gap.start - 1], self.times[gap.stop]) for gap in self.skipped_frames]
