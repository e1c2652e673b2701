import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from compositor.imaging.morphology import (
    ConnectedComponents,
    dilate_image,
    erode_image,
    keep_seeded_components,
)

masks = st.builds(
    lambda seed, height, width, density: np.random.default_rng(seed).random((height, width)) < density,
    st.integers(0, 999),
    st.integers(1, 25),
    st.integers(1, 25),
    st.sampled_from([0, 0.05, 0.4, 0.6, 0.95, 1]),
)


def build_disk(radius):
    dy, dx = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    return (dx * dx + dy * dy <= radius * (radius + 1)).astype(np.uint8)


@given(masks, st.integers(0, 12))
def test_dilate_and_erode_match_opencv(mask, radius):
    values = mask * np.random.default_rng(0).random(mask.shape, np.float32)
    disk = build_disk(radius)
    assert (dilate_image(mask, radius) == cv2.dilate(mask.view(np.uint8), disk)).all()
    assert (erode_image(mask, radius) == cv2.erode(mask.view(np.uint8), disk)).all()
    assert (dilate_image(values.T, radius) == cv2.dilate(values, disk).T).all()


@given(masks, st.booleans())
def test_connected_components_match_opencv(mask, connect_diagonals):
    label_count, labels, statistics, _ = cv2.connectedComponentsWithStats(
        mask.view(np.uint8), connectivity=8 if connect_diagonals else 4
    )
    components = ConnectedComponents(mask, connect_diagonals)
    assert components.count == label_count - 1
    for index, area in enumerate(components.sum_values(mask)):
        component_mask = components.select_components(np.arange(components.count) == index)
        label = labels[component_mask][0]
        assert (component_mask == (labels == label)).all()
        assert area == statistics[label, cv2.CC_STAT_AREA]


def test_keep_seeded_components_drops_components_with_too_few_seeds():
    mask = np.array([[1, 1, 0, 1, 1]], bool)
    seeds = np.array([[1, 1, 1, 1, 0]], bool)
    assert keep_seeded_components(mask, seeds, 2).tolist() == [[True, True, False, False, False]]
