"""Assignment of the segments from all shots to the plan's numbered screens.

A segment is a list of contiguous spans of one screen, from consecutive static shots or from one track.
"""

from collections.abc import Sequence

from compositor.analysis.timeline.span_builder import Segment
from compositor.imaging.geometry import Size, compute_overlap_fraction
from compositor.numeric.arrays import Points
from compositor.plan.model import Screen, Span


def assign_screens(segments: Sequence[Segment], frame_size: Size) -> list[Screen]:
    """Return the screens of the segments that show a page. A screen has no span while it is out of shot.

    Segments that overlap in time go to different screens. Otherwise, a segment continues the screen whose
    last position it overlaps most.
    """

    def get_first_corners(spans: Sequence[Span]) -> Points:
        position, time = next((span.position, span.start) for span in spans if span.position)
        return position.get_placement(frame_size, time).corners

    def get_last_corners(spans: Sequence[Span]) -> Points:
        position, time = next((span.position, span.end) for span in reversed(spans) if span.position)
        return position.get_placement(frame_size, time).corners

    screens: list[list[Span]] = []
    visible_segments = [segment for segment in segments if any(span.visible_slide for span in segment)]
    visible_segments.sort(key=lambda segment: (segment[0].start, get_first_corners(segment)[:, 0].mean()))
    for segment in visible_segments:
        if available := [spans for spans in screens if spans[-1].end <= segment[0].start]:
            corners = get_first_corners(segment)
            best = max(
                available, key=lambda spans: compute_overlap_fraction(get_last_corners(spans), corners)
            )
            best.extend(segment)
        else:
            screens.append(list(segment))
    return [Screen(tuple(spans)) for spans in screens]
