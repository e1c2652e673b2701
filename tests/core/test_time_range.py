from hypothesis import given
from hypothesis import strategies as st

from compositor.core.time_range import TimeRange, find_gaps, format_time, parse_time

time_ranges = st.lists(st.integers(0, 20), min_size=2, max_size=2, unique=True).map(
    lambda times: TimeRange(*sorted(times))
)


def list_seconds(ranges):
    return [second for start, end in ranges for second in range(start, end)]


@given(st.lists(time_ranges, max_size=5))
def test_find_gaps_returns_sorted_complement_of_ranges(ranges):
    gaps = find_gaps(ranges, TimeRange(0, 20))
    assert list_seconds(gaps) == sorted(set(range(20)) - set(list_seconds(ranges)))
    assert all(gap.end > gap.start for gap in gaps)


def test_format_time_rounds_to_tenths_and_omits_zero_hours():
    assert format_time(59.96) == "1:00.0"
    assert format_time(3723.4) == "1:02:03.4"


def test_parse_time_accepts_optional_minutes_and_hours():
    assert [parse_time("83.5"), parse_time("1:23.5"), parse_time("1:00:02")] == [83.5, 83.5, 3602]
