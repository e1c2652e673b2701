"""A screen's corners as corner-pin keyframes for Nuke and After Effects."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from compositor.core.errors import InputError
from compositor.export.timeline.model import FrameCounter
from compositor.imaging.geometry import (
    Placement,
    Size,
    apply_homography,
    compute_cell_centers,
    compute_quad_homography,
)
from compositor.numeric.arrays import Array, Mask, Points, Vector
from compositor.plan.model import Plan

# Corner indices, in the order of the plan.
TOP_LEFT = 0
TOP_RIGHT = 1
BOTTOM_RIGHT = 2
BOTTOM_LEFT = 3

NUKE_CORNER_ORDER = (BOTTOM_LEFT, BOTTOM_RIGHT, TOP_RIGHT, TOP_LEFT)
AFTER_EFFECTS_CORNER_ORDER = (TOP_LEFT, TOP_RIGHT, BOTTOM_LEFT, BOTTOM_RIGHT)

# Keyframes at each end of a constant run. With only one, spline interpolation would overshoot in the run.
HOLD_KEYFRAME_COUNT = 2
DISTORTION_GRID_SIZE = (9, 9)


@dataclass(frozen=True)
class CornerPinTrack:
    """The corners of one screen in every frame of the recording."""

    frame_size: Size
    frame_rate: Fraction
    # (frames, 4, 2), in frame pixels with y down, clockwise from the top left. They hold their last value
    # while no page is inserted.
    corners: Points
    is_inserted: Mask  # (frames,): whether the plan inserts a page.
    max_distortion_pixels: float  # The error of a corner pin, which cannot model lens distortion.

    @classmethod
    def from_plan(cls, plan: Plan, screen_number: int, frame_counter: FrameCounter) -> CornerPinTrack:
        """Sample the corners of the screen `screen_number`, counted from 1, at the recording's frame rate.

        Raises:
            InputError: The screen does not exist, or the plan inserts no page on it.
        """
        if not 1 <= screen_number <= len(plan.screens):
            raise InputError(
                f"the plan has {len(plan.screens)} screen(s), and no screen {screen_number}: "
                "correct --pin-screen, or add the screen in review"
            )
        screen = plan.screens[screen_number - 1]
        frame_size = plan.video.size
        # Nuke addresses keyframes by frame number alone, so a rounded timeline rate would drift.
        frame_counter = frame_counter.convert_to_source_rate()
        frame_count = frame_counter.get_frame_index(plan.video.duration)
        corners = np.zeros((frame_count, 4, 2))
        is_inserted = np.zeros(frame_count, bool)
        max_distortion_pixels = 0.0
        for span_index, span in enumerate(screen.spans):
            layer_spec = screen.get_layer_spec(span_index)
            if layer_spec is None:
                continue
            position = layer_spec[0]
            frames = slice(frame_counter.get_frame_index(span.start), frame_counter.get_frame_index(span.end))
            corners[frames] = position.corners
            is_inserted[frames] = True
            if position.path:
                for frame_index in range(frame_count)[frames]:
                    time = frame_counter.get_frame_time(frame_index)
                    corners[frame_index] = position.get_placement(frame_size, time).corners
            distortion_pixels = _measure_distortion(position.get_placement(frame_size, span.start))
            max_distortion_pixels = max(max_distortion_pixels, distortion_pixels)
        if not is_inserted.any():
            raise InputError(
                f"the plan inserts no page on screen {screen_number}, so it has no corners to export: "
                "choose another --pin-screen, or correct the plan in review"
            )
        # Forward fill. Frames before the first inserted page take that page's corners.
        held_indices = np.maximum.accumulate(
            np.where(is_inserted, np.arange(frame_count), is_inserted.argmax())
        )
        held_corners = corners[held_indices].round(2)
        return cls(frame_size, frame_counter.frame_rate, held_corners, is_inserted, max_distortion_pixels)


def format_nuke_script(track: CornerPinTrack) -> str:
    """Return Nuke script text: a CornerPin2D node, and a Multiply node that hides it without a page.

    The corners are converted to Nuke's coordinates, whose y axis points up.
    """
    frame_height = track.frame_size[1]
    lines = ["set cut_paste_input [stack 0]", "push $cut_paste_input", "CornerPin2D {"]
    for pin_number, corner_index in enumerate(NUKE_CORNER_ORDER, 1):
        x, y = track.corners[:, corner_index].T
        lines.append(f" to{pin_number} {{{_format_nuke_curve(x)} {_format_nuke_curve(frame_height - y)}}}")
    lines += [
        " from1 {0 0}",
        " from2 {{input.width} 0}",
        " from3 {{input.width} {input.height}}",
        " from4 {0 {input.height}}",
        " name ScreenPin",
        "}",
        "Multiply {",
        " channels rgba",
        f" value {{{_format_nuke_curve(track.is_inserted.astype(float))}}}",
        " name ScreenShown",
        "}",
    ]
    return "\n".join(lines) + "\n"


def format_after_effects_keyframes(track: CornerPinTrack, pixel_aspect: Fraction) -> str:
    """Return After Effects clipboard text: a Corner Pin effect, and opacity 0 while no page is inserted."""
    header = {
        "Units Per Second": track.frame_rate,
        "Source Width": track.frame_size[0],
        "Source Height": track.frame_size[1],
        "Source Pixel Aspect Ratio": pixel_aspect,
        "Comp Pixel Aspect Ratio": pixel_aspect,
    }
    lines = ["Adobe After Effects 8.0 Keyframe Data", ""]
    lines += [f"\t{name}\t{float(value):.5g}" for name, value in header.items()]
    for pin_number, corner_index in enumerate(AFTER_EFFECTS_CORNER_ORDER, 1):
        lines += [
            "",
            f"Effects\tADBE Corner Pin #1\tADBE Corner Pin-{pin_number:04}",
            "\tFrame\tX pixels\tY pixels\t",
        ]
        points = track.corners[:, corner_index]
        for frame_index in _find_change_frames(points):
            x, y = points[frame_index]
            lines.append(f"\t{frame_index}\t{x:.2f}\t{y:.2f}\t")
    lines += ["", "Transform\tOpacity", "\tFrame\tpercent\t"]
    for frame_index in _find_change_frames(track.is_inserted):
        lines.append(f"\t{frame_index}\t{100 * track.is_inserted[frame_index]}\t")
    return "\r\n".join([*lines, "", "", "End of Keyframe Data", ""])


def _format_nuke_curve(values: Vector) -> str:
    """Format one value per frame as a Nuke animation curve, whose frames count from 1."""
    keyframes = (f"x{index + 1} {values[index]:.2f}" for index in _find_change_frames(values))
    return "{curve " + " ".join(keyframes) + "}"


def _find_change_frames(values: Array) -> list[int]:
    """Return the sorted keyframe indices: 0, and `HOLD_KEYFRAME_COUNT` frames on each side of each change.

    `values` has the shape (frames, ...). A change is any difference between consecutive frames.
    """
    change_indices = np.flatnonzero((values[1:] != values[:-1]).any(tuple(range(1, values.ndim))))
    keyframe_indices = change_indices[:, None] + np.arange(1 - HOLD_KEYFRAME_COUNT, 1 + HOLD_KEYFRAME_COUNT)
    return np.union1d([0], keyframe_indices.clip(0, len(values) - 1)).tolist()


def _measure_distortion(placement: Placement) -> float:
    """Return the maximum distance, in pixels, between `placement` and the homography of its corners."""
    page_points = compute_cell_centers(DISTORTION_GRID_SIZE)
    pinned_points = apply_homography(compute_quad_homography(placement.corners), page_points)
    return float(np.linalg.norm(placement.map_page_to_frame(page_points) - pinned_points, axis=-1).max())
