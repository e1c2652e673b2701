import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from compositor.numeric.dtw import compute_block_costs, find_warping_path


@given(st.integers(0, 1000), st.integers(1, 5), st.integers(1, 5))
def test_find_warping_path_has_cost_of_compute_block_costs(seed, row_count, column_count):
    distances = np.random.default_rng(seed).random((row_count, column_count))
    starts = np.zeros(1, int)
    cost = compute_block_costs(distances, starts, starts + row_count, starts, starts + column_count).item()
    assert distances[find_warping_path(distances)].sum() == pytest.approx(cost)
