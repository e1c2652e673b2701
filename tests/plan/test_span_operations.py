import pytest

from compositor.core.time_range import TimeRange
from compositor.plan.model import Screen, Span
from compositor.plan.span_operations import fill_gaps, find_offscreen_ranges


@pytest.mark.parametrize(
    ("span_ranges", "expected_gaps"),
    [
        ([], [(3, 9)]),
        ([(3, 5), (5, 9)], []),
        ([(4, 5), (6, 7)], [(3, 4), (5, 6), (7, 9)]),
        ([(0, 1), (4, 10)], [(1, 4)]),
    ],
)
def test_fill_gaps_inserts_spans_in_time_order(span_ranges, expected_gaps):
    screen = Screen(tuple(Span(start, end, "occluded", reason="existing") for start, end in span_ranges))
    spans = fill_gaps(screen, TimeRange(3, 9), "gap").spans
    assert [(span.start, span.end) for span in spans] == sorted(span_ranges + expected_gaps)
    assert [(span.start, span.end) for span in spans if span.reason == "gap"] == expected_gaps


def test_find_offscreen_ranges_returns_gaps_common_to_all_screens():
    screens = [Screen((Span(1, 4, "occluded"),)), Screen((Span(3, 5, "occluded"), Span(7, 9, "occluded")))]
    assert find_offscreen_ranges(screens, TimeRange(0, 9)) == [(0, 1), (5, 7)]
