import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from compositor.imaging.filters import apply_box_filter, compute_in_bounds_mask, downsample_plane


@given(st.integers(1, 8), st.integers(8, 40), st.integers(8, 40))
def test_downsample_plane_averages_complete_blocks_when_rows_are_padded(factor, height, width):
    plane = np.random.default_rng(factor).integers(0, 256, (height, width + 5), np.uint8)[:, :width]
    row_count = height // factor
    column_count = width // factor
    blocks = plane[: row_count * factor, : column_count * factor].reshape(
        row_count, factor, column_count, factor
    )
    assert np.allclose(downsample_plane(plane, factor), blocks.mean((1, 3)), atol=1e-3)


def test_apply_box_filter_replicates_border():
    assert np.allclose(apply_box_filter(np.array([[9, 0, 0, 3]], np.float32), 3), [[6, 3, 1, 2]])


@given(st.integers(0, 999), st.integers(1, 5), st.integers(1, 5))
def test_compute_in_bounds_mask_includes_bounds_and_excludes_nan(seed, height, width):
    values = np.array([-0.75, -0.5, 0, 2.5, 2.75, 4.5, 4.75, np.nan], np.float32)
    positions = np.random.default_rng(seed).choice(values, (height, width, 2))
    expected = ((positions >= -0.5) & (positions <= (4.5, 2.5))).all(-1)
    assert compute_in_bounds_mask(positions, -0.5, (4.5, 2.5)).tolist() == expected.tolist()
