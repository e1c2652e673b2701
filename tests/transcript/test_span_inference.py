"""Which headings of inferred slides count as spoken."""

import pytest

from compositor.plan.model import Screen, Slide, Span
from compositor.transcript.cues import Cue
from compositor.transcript.span_inference import mark_spoken_headings


@pytest.mark.parametrize(
    ("heading", "cue", "expected_is_spoken"),
    [
        ("Tides and harbors", Cue(310, 315, "A harbor depends on the tides."), True),
        ("Tides and harbors", Cue(290, 295, "Next, tides and harbors."), True),
        ("Tides and harbors", Cue(10, 15, "Later, tides and harbors."), False),
        ("On the planned layoffs", Cue(310, 315, "A harbor depends on the tides."), False),
        ("潮汐と港", Cue(310, 315, "次は潮汐と港です"), True),
        ("???", Cue(310, 315, "A harbor depends on the tides."), False),
    ],
)
def test_mark_spoken_headings_requires_most_words_near_span(heading, cue, expected_is_spoken):
    screen = Screen((Span(0, 300, "occluded"), Span(300, 330, "inferred", Slide(1, 1))))
    spans = mark_spoken_headings(screen, lambda _: heading, [cue]).spans
    assert [span.heading_spoken for span in spans] == [False, expected_is_spoken]
