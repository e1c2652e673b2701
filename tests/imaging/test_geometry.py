import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from compositor.imaging.geometry import UNIT_SQUARE, Placement, compute_overlap_fraction, is_convex

FRAME_SIZE = (1280, 720)
CORNERS = np.array([[200.0, 100], [1000, 100], [1000, 600], [200, 600]])
placements = st.builds(
    lambda offsets, lens: Placement(CORNERS + np.reshape(offsets, (4, 2)), FRAME_SIZE, lens),
    st.lists(st.floats(-90, 90), min_size=8, max_size=8),
    st.floats(-0.12, 0.12),
)


@given(placements)
def test_map_page_to_frame_maps_unit_square_to_corners(placement):
    assert np.allclose(placement.map_page_to_frame(UNIT_SQUARE), placement.corners, atol=0.01)


@given(placements, st.floats(0, 1), st.floats(0, 1))
def test_map_frame_to_page_inverts_map_page_to_frame(placement, x, y):
    point = np.array([[x, y]])
    assert np.allclose(placement.map_frame_to_page(placement.map_page_to_frame(point)), point, atol=1e-4)


@given(placements)
def test_build_sampling_map_matches_map_page_to_frame(placement):
    positions = placement.build_sampling_map((20, 10), (640, 360), margin=2)
    pixel_center = placement.map_page_to_frame(np.array([[7.5 / 20, 3.5 / 10]]))[0]
    assert np.allclose(positions[3 + 2, 7 + 2], pixel_center / 2 - 0.5, atol=0.01)


def test_is_convex_rejects_mirrored_and_self_intersecting_corners():
    assert is_convex(CORNERS)
    assert not is_convex(CORNERS[::-1])
    assert not is_convex(CORNERS[[0, 1, 3, 2]])


def test_compute_overlap_fraction_is_relative_to_smaller_area():
    assert np.isclose(compute_overlap_fraction(CORNERS, CORNERS / 4 + 300), 1)
    assert np.isclose(compute_overlap_fraction(CORNERS, CORNERS + np.array([400, 0])), 0.5)
