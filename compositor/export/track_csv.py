"""The track file: one CSV row per frame and screen. docs/plan.md describes the columns."""

import csv
from collections.abc import Collection, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from compositor.imaging.geometry import Placement, Size
from compositor.plan.issues import Issue
from compositor.plan.model import Plan, Position, Screen, Span

TRACK_COLUMNS = [
    *("frame", "time", "screen", "state", "deck", "page", "part", "confidence"),
    *(f"{axis}{corner}" for corner in range(4) for axis in "xy"),
    *(f"h{row}{column}" for row in range(3) for column in range(3)),
    "lens",
    "enhanced",
]


def write_track_csv(
    path: Path,
    plan: Plan,
    frame_times: Sequence[float],
    rejections: Sequence[Issue] = (),
    is_stream_copy: bool = False,
    layout_spans: Collection[Span] = (),
) -> None:
    """Write the state, page and geometry of every screen of `plan` at each of `frame_times`, in seconds.

    `rejections` are the time ranges in which rendering omitted a planned page. If `is_stream_copy`, the
    video was not re-encoded, so no frame counts as enhanced. `layout_spans` are the inferred spans whose page
    a layout shows.
    """
    times = np.array(frame_times)
    rejected_mask = np.zeros((len(plan.screens), len(frame_times)), bool)
    for issue in rejections:
        rejected_mask[issue.screen - 1, slice(*times.searchsorted((issue.start, issue.end)))] = True
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(TRACK_COLUMNS)
        for frame_index, time in enumerate(frame_times):
            for screen_number, screen in enumerate(plan.screens, 1):
                span_index = screen.find_span_index(time)
                planned_state, *fields = _get_span_fields(screen, span_index, time, plan.video.size)
                is_rejected = rejected_mask[screen_number - 1, frame_index]
                has_page = span_index is not None and (
                    screen.get_layer_spec(span_index) is not None or screen.spans[span_index] in layout_spans
                )
                is_enhanced = has_page and not (is_rejected or is_stream_copy)
                state = "differs" if is_rejected else planned_state
                row = [frame_index, f"{time:.6f}", screen_number, state, *fields]
                padding = [""] * (len(TRACK_COLUMNS) - len(row) - 1)
                writer.writerow([*row, *padding, int(is_enhanced)])


def _get_span_fields(screen: Screen, span_index: int | None, time: float, frame_size: Size) -> list[object]:
    """Return the columns from `state` to `lens`, without any trailing ones that have no value.

    `span_index` is that of the span at `time` seconds, or None in a gap. During a fade, the page is that of
    the adjacent span with the greater weight at `time`.
    """
    if span_index is None:
        return ["occluded"]
    span = screen.spans[span_index]
    if span.state == "fade":
        previous_span, next_span = screen.get_adjacent_spans(span_index)
        dominant_span = next_span if span.get_elapsed_fraction(time) >= 0.5 else previous_span
    else:
        dominant_span = span
    if not (dominant_span and dominant_span.visible_slide and dominant_span.position):
        return [span.state, "", "", "", (dominant_span or span).confidence]
    slide = dominant_span.visible_slide
    position = span.position or dominant_span.position
    if position.path:
        geometry_fields = _format_placement(position.get_placement(frame_size, time))
    else:
        geometry_fields = _format_static_position(position, frame_size)
    return [span.state, slide.deck, slide.page, slide.part or "", dominant_span.confidence, *geometry_fields]


@lru_cache(16)
def _format_static_position(position: Position, frame_size: Size) -> list[str]:
    """Format the geometry columns of a position without a camera path, which are equal in every frame."""
    return _format_placement(position.get_placement(frame_size))


def _format_placement(placement: Placement) -> list[str]:
    """Format the 8 corner coordinates, the 9 homography entries and the lens coefficient."""
    return [f"{value:.8g}" for value in (*placement.corners.flat, *placement.homography.flat, placement.lens)]
