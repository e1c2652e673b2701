"""Edits of a span's position that preserve the keyframes of a moving camera."""

from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from compositor.core.time_range import TimeRange
from compositor.imaging.geometry import Placement, Size
from compositor.numeric.arrays import Points
from compositor.plan.model import CORNER_DECIMALS, LENS_DECIMALS, Position, Screen, Span

EXCLUSIVE_END_SECONDS = 1e-6  # A span excludes its end, so its last keyframe is this much earlier.


def find_spans_sharing_position(screen: Screen, span_index: int) -> list[int]:
    """Return the sorted indices of the spans that share the position of the span at `span_index`.

    These are that span, all spans with an equal position, and the consecutive spans of the same camera move.
    """
    spans = screen.spans
    position = spans[span_index].position
    if position is None:
        return [span_index]
    shared_indices = {index for index, span in enumerate(spans) if span.position == position}
    for neighbor_indices in (range(span_index - 1, -1, -1), range(span_index + 1, len(spans))):
        for index in neighbor_indices:
            neighbor = spans[index].position
            if not (position.path and neighbor and neighbor.path and neighbor.lens == position.lens):
                break
            shared_indices.add(index)
    return sorted(shared_indices)


def correct_position(position: Position, old_placement: Placement, new_placement: Placement) -> Position:
    """Return `position` with the correction from `old_placement` to `new_placement` in every keyframe.

    The placements are those of one frame, before and after the user's edit. The correction is expressed in
    page coordinates, so that it stays valid through a pan or a zoom. A static `position` becomes
    `new_placement`.
    """
    if not position.path:
        return Position.from_placement(new_placement)
    frame_size = new_placement.frame_size
    page_corners = old_placement.map_frame_to_page(new_placement.corners)
    corners_by_time = {
        time: position.get_placement(frame_size, time).map_page_to_frame(page_corners)
        for time in _list_path_times(position)
    }
    template = replace(position, lens=round(new_placement.lens, LENS_DECIMALS))
    return _build_moving_position(template, corners_by_time, frame_size)


def extend_position(
    span: Span, time_range: TimeRange, adjacent_span: Span, frame_size: Size
) -> Position | None:
    """Return the position of `span` once it is extended to `time_range`, which overlaps `adjacent_span`.

    In the added time, the position follows the camera move of `adjacent_span`, if that has one. Return None
    if `span` has no position.
    """
    position = span.position
    adjacent_position = adjacent_span.position
    if not (position and adjacent_position and adjacent_position.path):
        return position
    adjacent_times = (max(time_range.start, adjacent_span.start), *_list_path_times(adjacent_position))
    added_corners = {
        time: adjacent_position.get_placement(frame_size, time).corners
        for time in adjacent_times
        if time_range.start <= time and not span.start <= time < span.end
    }
    if not added_corners:
        return position
    existing_times = _list_path_times(position) or [span.start, span.end - EXCLUSIVE_END_SECONDS]
    existing_corners = {time: position.get_placement(frame_size, time).corners for time in existing_times}
    return _build_moving_position(position, existing_corners | added_corners, frame_size)


def _list_path_times(position: Position) -> list[float]:
    """Return the time in seconds of each keyframe of `position`. A static position has none."""
    return [keyframe[0] for keyframe in position.path]


def _build_moving_position(
    template: Position, corners_by_time: Mapping[float, Points], frame_size: Size
) -> Position:
    """Return a position with the lens and shutter of `template`, and a keyframe for each time in seconds.

    The corners are (4, 2) arrays in frame pixels.
    """
    times = sorted(corners_by_time)
    corners = np.array([corners_by_time[time] for time in times])
    origin = Position.from_placement(Placement(corners[0], frame_size, template.lens))
    offsets = (corners - origin.corners).reshape(-1, 8).round(CORNER_DECIMALS) + 0.0  # Turns -0.0 into 0.0.
    path = tuple((time, *offset) for time, offset in zip(times, offsets.tolist(), strict=True))
    return Position(origin.corners, origin.lens, path, template.shutter)
