"""Detection of ink on a plate, on images of one pixel per cell whose strokes are known."""

import cv2
import numpy as np
import pytest

from compositor.imaging.morphology import dilate_image
from compositor.matting.additions import AdditionParameters, detect_additions, find_falloff
from compositor.matting.elements import PageElement
from compositor.matting.evidence import PlateEvidence, PlateView
from compositor.matting.photometry import ScreenModel
from compositor.matting.sampling import PlateGeometry
from compositor.matting.states import State
from compositor.plan.model import FLAT_FIELD_SIZE

SHAPE = (120, 160)
BLACK_CODE = 50
WHITE_CODE = 200
INK_COLOR = (170, 60, 60)
DEFAULTS = AdditionParameters()


def make_model():
    """Return the model of an evenly lit screen with a white page."""
    coefficients = np.zeros((7, 3), np.float32)
    coefficients[0] = BLACK_CODE
    coefficients[1] = WHITE_CODE - BLACK_CODE
    field = np.ones(FLAT_FIELD_SIZE[::-1], np.float32)
    return ScreenModel(np.ones((1, 3), np.float32), coefficients, cv2.merge([field] * 3), field, field)


def make_blank_screen():
    return np.full((*SHAPE, 3), WHITE_CODE, np.float32)


def make_stroke(start, end):
    return cv2.line(np.zeros(SHAPE, np.uint8), start, end, 1, 2) > 0


def draw_ink(screen, stroke, color=INK_COLOR):
    return np.where(stroke[..., None], np.float32(color), screen)


def detect_on_screen(screen, predicted, elements=(), parameters=DEFAULTS):
    """Return the additions of `screen`, with noise, where the page predicts `predicted`."""
    grid = (screen + np.random.default_rng(0).normal(0, 1, screen.shape)).astype(np.float32)
    signal = (predicted - BLACK_CODE) / (WHITE_CODE - BLACK_CODE)
    geometry = PlateGeometry(SHAPE[::-1], scale=1, cell_pixels=1.0, edge_cells=2)
    plate = PlateView(
        cv2.convertScaleAbs(grid), grid, predicted, signal, np.ones(SHAPE, bool), make_model(), geometry
    )
    states = np.full(len(elements), State.SHOWN, np.uint8)
    return detect_additions(
        plate, elements, states, PlateEvidence([None] * len(elements), 1.0, 1.0), parameters
    )


def assert_covers_only(additions, stroke):
    assert additions[stroke].all()
    assert not additions[~dilate_image(stroke, 2)].any()


@pytest.mark.parametrize("fill_error_codes", [0, 15])
def test_detect_additions_finds_only_the_ink_on_a_filled_area(fill_error_codes):
    fill = np.s_[20:100, 20:140]
    predicted = make_blank_screen()
    predicted[fill] = (70, 100, 170)
    screen = predicted.copy()
    screen[fill] += (fill_error_codes, 0, -fill_error_codes)
    stroke = make_stroke((45, 50), (115, 70))
    assert not detect_on_screen(screen, predicted).any()
    assert_covers_only(detect_on_screen(draw_ink(screen, stroke), predicted), stroke)


def test_detect_additions_continues_a_stroke_that_crosses_a_word():
    word = PageElement(np.s_[54:66, 50:110], True, 0)
    predicted = make_blank_screen()
    predicted[54:66, 50:110:4] = 160
    stroke = make_stroke((80, 30), (80, 90))
    screen = draw_ink(predicted, stroke, (BLACK_CODE,) * 3)
    assert_covers_only(detect_on_screen(screen, predicted, [word]), stroke)
    without_crossings = detect_on_screen(screen, predicted, [word], AdditionParameters(crossing_ratio=np.inf))
    assert not without_crossings[57:63].any()


def test_detect_additions_rejects_the_falloff_at_the_edge_but_not_a_stroke_beside_it():
    predicted = make_blank_screen()
    screen = predicted.copy()
    screen[:, :5] -= np.linspace(90, 20, 5)[:, None]
    assert detect_on_screen(screen, predicted, parameters=AdditionParameters(min_ridge_ratio=0)).any()
    assert not detect_on_screen(screen, predicted).any()
    stroke = make_stroke((20, 30), (20, 90))
    assert_covers_only(detect_on_screen(draw_ink(screen, stroke), predicted), stroke)


def test_find_falloff_returns_only_long_additions_along_the_edge():
    falloff = make_stroke((30, 2), (120, 2)) | make_stroke((157, 40), (157, 80))
    ink = make_stroke((30, 60), (120, 60)) | make_stroke((60, 100), (60, 119))
    assert np.array_equal(find_falloff(falloff | ink, DEFAULTS), falloff)
