from hypothesis import given
from hypothesis import strategies as st

from compositor.media.encode.subtitle_track import flatten_overlapping_cues


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 9)), max_size=8))
def test_flatten_overlapping_cues_displays_every_cue_for_its_full_duration(intervals):
    cues = [(start, start + duration, b"%d" % index) for index, (start, duration) in enumerate(intervals)]
    flattened_cues = list(flatten_overlapping_cues(cues))
    for time in range(40):
        displayed_samples = [text.split() for start, end, text in flattened_cues if start <= time < end]
        expected_lines = sorted(text for start, end, text in cues if start <= time < end)
        assert [sorted(lines) for lines in displayed_samples] == ([expected_lines] if expected_lines else [])
