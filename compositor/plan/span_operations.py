"""Interval operations on the spans of screens."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from compositor.core.time_range import TimeRange, find_gaps
from compositor.plan.model import Screen, Span


def find_offscreen_ranges(screens: Sequence[Screen], time_range: TimeRange) -> list[TimeRange]:
    """Return the intervals of `time_range` in which none of `screens` is in the frame.

    A screen is out of shot where it has no span, so call this before `fill_gaps`.
    """
    spans = (span for screen in screens for span in screen.spans)
    return find_gaps((TimeRange(span.start, span.end) for span in spans), time_range)


def fill_gaps(screen: Screen, time_range: TimeRange, reason: str) -> Screen:
    """Return `screen` with an "occluded" span, whose reason is `reason`, in each of its gaps.

    The gaps include the parts of `time_range` before the first span and after the last.
    """
    covered_ranges = [TimeRange(span.start, span.end) for span in screen.spans]
    # The spans of an edited plan can start before its analyzed range.
    start = min(time_range.start, covered_ranges[0].start) if covered_ranges else time_range.start
    gaps = find_gaps(covered_ranges, TimeRange(start, time_range.end))
    gap_spans = (Span(gap.start, gap.end, "occluded", reason=reason) for gap in gaps)
    return Screen(tuple(sorted([*screen.spans, *gap_spans], key=lambda span: span.start)))


def overwrite_spans(screen: Screen, spans: Iterable[Span]) -> Screen:
    """Return `screen` with `spans` inserted. Existing spans that overlap are trimmed, split or removed."""
    timeline = list(screen.spans)
    for new_span in spans:
        earlier_spans = [
            replace(span, end=new_span.start) if span.end > new_span.start else span
            for span in timeline
            if span.start < new_span.start
        ]
        later_spans = [
            replace(span, start=new_span.end) if span.start < new_span.end else span
            for span in timeline
            if span.end > new_span.end
        ]
        timeline = [*earlier_spans, new_span, *later_spans]
    return Screen(tuple(timeline))
