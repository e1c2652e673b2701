"""SMPTE timecode and timeline frame rates."""

from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from compositor.core.errors import InputError
from compositor.export.timeline.timecode import Timecode, get_timeline_rate, time_to_frame_index

NTSC_RATE = Fraction(30000, 1001)
FRAMES_PER_DAY_AT_25_FPS = 2_160_000


@given(
    st.integers(0, FRAMES_PER_DAY_AT_25_FPS - 1),
    st.sampled_from([(NTSC_RATE, True), (NTSC_RATE, False), (2 * NTSC_RATE, True), (25, False)]),
)
def test_timecode_matches_opentimelineio(otio, frame_index, timecode_format):
    frame_rate, is_drop_frame = timecode_format
    rational_time = otio.opentime.RationalTime(frame_index, float(frame_rate))
    expected = otio.opentime.to_timecode(rational_time, float(frame_rate), is_drop_frame)
    assert str(Timecode(frame_index, frame_rate, is_drop_frame)) == expected
    assert Timecode.parse(expected, frame_rate).frame_index == frame_index


@given(st.integers(0, FRAMES_PER_DAY_AT_25_FPS - 1), st.sampled_from([NTSC_RATE, 2 * NTSC_RATE, 25]))
def test_time_to_frame_index_recovers_index_when_time_is_rounded(frame_index, frame_rate):
    time = float(frame_index / frame_rate)
    assert time_to_frame_index(round(time, 3), frame_rate) == frame_index
    assert time_to_frame_index(round(time, 6), frame_rate) == frame_index


@pytest.mark.parametrize(
    ("text", "frame_rate"),
    [("00:01:00;01", NTSC_RATE), ("00:00:00:25", 25), ("01:00:00;00", 25), ("1:00", 25), ("", 25)],
)
def test_parse_raises_when_no_frame_has_the_timecode(text, frame_rate):
    with pytest.raises(InputError, match=": "):
        Timecode.parse(text, Fraction(frame_rate))


def test_get_timeline_rate_returns_integer_or_ntsc_rate():
    frame_rates = Fraction(2997, 100), Fraction(30), Fraction(2987, 100), Fraction(23976, 1000)
    assert list(map(get_timeline_rate, frame_rates)) == [NTSC_RATE, 30, 30, Fraction(24000, 1001)]
