"""The pose of a screen: a fixed placement, or a trajectory while the camera moves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from compositor.analysis.parameters.registration import RegistrationParameters
from compositor.imaging.geometry import Placement
from compositor.numeric.arrays import Matrix, Points, Vector
from compositor.plan.model import Position

# The precision of a plan.
OFFSET_DECIMAL_COUNT = 2
SHUTTER_DECIMAL_COUNT = 4


@dataclass(frozen=True, eq=False)
class Trajectory:
    """The corners of a screen in consecutive frames."""

    first_frame: int
    corners: Points  # (frames, 4, 2)
    shutter_seconds: float


@dataclass(frozen=True, eq=False)
class ScreenPose:
    """One exact placement or trajectory. Poses compare by identity."""

    placement: Placement
    sample_ids: tuple[int, ...]  # The samples in which a page was detected at this placement.
    # The content fits here but the screen has not moved: the deck was edited, and its text has shifted.
    is_displaced: bool = False
    trajectory: Trajectory | None = None

    def get_placement(self, frame_index: int) -> Placement:
        """Return the placement at `frame_index` of the recording, which a trajectory must cover."""
        if self.trajectory is None:
            return self.placement
        corners = self.trajectory.corners[frame_index - self.trajectory.first_frame]
        return replace(self.placement, corners=corners)

    def to_position(
        self, frames: range, times: Sequence[float], parameters: RegistrationParameters
    ) -> Position:
        """Return the plan's record of this pose during the frame indices `frames`.

        `times` has the time of every frame of the recording, in seconds. A trajectory is reduced to
        keyframes, or to its median if it stays within `static_tolerance_pixels`.
        """
        trajectory = self.trajectory
        if trajectory is None:
            return Position.from_placement(self.placement)
        corners = trajectory.corners[
            frames.start - trajectory.first_frame : frames.stop - trajectory.first_frame
        ]
        median_corners = np.median(corners, 0)
        if np.abs(corners - median_corners).max() < parameters.static_tolerance_pixels:
            return Position.from_placement(replace(self.placement, corners=median_corners))
        start = Position.from_placement(self.get_placement(frames.start))
        offsets = (corners - start.corners).reshape(-1, 8)
        frame_times = np.array(times[frames.start : frames.stop])
        keyframes = tuple(
            # Adding 0.0 turns -0.0 into 0.0.
            (frame_times[index].item(), *(offsets[index].round(OFFSET_DECIMAL_COUNT) + 0.0).tolist())
            for index in _select_keyframes(frame_times, offsets, parameters.keyframe_tolerance_pixels)
        )
        shutter_seconds = round(trajectory.shutter_seconds, SHUTTER_DECIMAL_COUNT)
        return Position(start.corners, start.lens, keyframes, shutter_seconds)


def _select_keyframes(times: Vector, values: Matrix, tolerance: float) -> list[int]:
    """Return the sorted indices of the rows of (n, 8) `values` to keep as keyframes (Douglas-Peucker).

    Linear interpolation over `times` (n,) reproduces every other value within `tolerance`, in the same unit.
    """
    keyframes = {0, len(times) - 1}
    segments = [(0, len(times) - 1)]
    while segments:
        first, last = segments.pop()
        if last - first > 1:
            fractions = (times[first:last, None] - times[first]) / (times[last] - times[first])
            residuals = values[first:last] - values[first] - fractions * (values[last] - values[first])
            errors = np.abs(residuals).max(1)
            if errors.max() > tolerance:
                split = first + int(errors.argmax())
                keyframes.add(split)
                segments += [(first, split), (split, last)]
    return sorted(keyframes)
