"""Repair of out-of-order timestamps."""

from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from compositor.media.decode.packets import Timestamped, repair_timestamps


@given(st.integers(1, 28), st.integers(-(10**6), 10**6))
def test_repair_timestamps_drops_at_most_two_items_when_one_pts_is_an_outlier(outlier_index, outlier_pts):
    items = (Timestamped(index, outlier_pts if index == outlier_index else 10 * index) for index in range(30))

    repaired = list(repair_timestamps(items, max_jitter_ticks=5, max_stale_count=100, path=Path("in.mp4")))

    timestamps = [entry.pts for entry in repaired]
    assert len(repaired) >= 28
    assert timestamps == sorted(set(timestamps))
    assert all(abs(entry.pts - 10 * entry.item) <= 6 for entry in repaired if entry.item != outlier_index)
