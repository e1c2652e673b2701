import numpy as np
import pytest
from support.synthetic_lecture import FRAME_SIZE, SCREEN, generate_contents, make_deck, make_placement

from compositor.analysis.detection.hint_proposals import propose_from_hint
from compositor.analysis.features.luma_pyramid import LumaPyramid
from compositor.core.errors import InputError
from compositor.demo.lecturer import Lecturer
from compositor.imaging.geometry import compute_corner_distance

BLANK_FRAME = LumaPyramid(np.full(FRAME_SIZE[::-1], 90, np.uint8), FRAME_SIZE)
BORDER_DISTANCE_WIDTHS = 0.09  # The screen's border lies this far outside the page.


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    return make_deck(tmp_path_factory.mktemp("hint") / "deck.pdf", generate_contents(2))[1]


@pytest.mark.parametrize("page_point", [(0.5, 0.5), (0.15, 0.3), (0.85, 0.8)])
def test_propose_from_hint_finds_corners_when_lecturer_occludes_screen(capture_luma, page, page_point):
    pyramid = capture_luma([SCREEN], [page], Lecturer(0.6))
    areas = propose_from_hint(pyramid, [SCREEN.map_page_to_frame(np.array(page_point))])
    assert compute_corner_distance(SCREEN, areas[0]) < BORDER_DISTANCE_WIDTHS
    assert min(compute_corner_distance(SCREEN, area) for area in areas) < 0.02


def test_propose_from_hint_finds_screen_when_page_is_black(capture_luma, page):
    areas = propose_from_hint(capture_luma([SCREEN], [255 - page]), [(330, 200)])
    assert compute_corner_distance(SCREEN, areas[0]) < BORDER_DISTANCE_WIDTHS


def test_propose_from_hint_selects_screen_around_point_when_there_are_two(capture_luma, page):
    screens = (
        make_placement((30, 60), (290, 70), (288, 230), (32, 240)),
        make_placement((350, 70), (610, 60), (608, 240), (352, 230)),
    )
    pyramid = capture_luma(screens, [page, page])
    for screen in screens:
        best_area = propose_from_hint(pyramid, [screen.corners.mean(0)])[0]
        assert compute_corner_distance(screen, best_area) < BORDER_DISTANCE_WIDTHS


def test_propose_from_hint_uses_frame_border_when_screen_is_clipped(capture_luma, page):
    screen = make_placement((-80, 40), (380, 40), (380, 270), (-80, 270))
    best_area = propose_from_hint(capture_luma([screen], [page]), [(150, 150)])[0]
    assert np.abs(best_area.corners - [(0, 40), (380, 40), (380, 270), (0, 270)]).max() < 30


def test_propose_from_hint_returns_full_frame_when_frame_has_no_edges():
    (area,) = propose_from_hint(BLANK_FRAME, [(0, 360)])
    assert np.allclose(area.corners, [(0, 0), (640, 0), FRAME_SIZE, (0, 360)])


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 2, 1, 0), (0, 1, 3, 2)])
def test_propose_from_hint_sorts_corners_when_hint_has_four_points(order):
    (area,) = propose_from_hint(BLANK_FRAME, SCREEN.corners[list(order)].tolist())
    assert (area.corners == SCREEN.corners).all()


@pytest.mark.parametrize(
    ("points", "expected_message"),
    [
        ([], "one point.*got no points"),
        ([(1, 1), (9, 9)], "one point.*got 1,1 9,9"),
        ([(np.nan, 1)], "one point.*got nan,1"),
        ([(700, 10)], "700,10 is outside the frame"),
        ([(0, 0), (10, 10), (20, 20), (30, 30)], "30,30 do not outline"),
    ],
)
def test_propose_from_hint_raises_when_hint_is_invalid(points, expected_message):
    with pytest.raises(InputError, match=expected_message):
        propose_from_hint(BLANK_FRAME, points)
