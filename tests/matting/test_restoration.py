"""Erasure of hidden elements from a page, and restoration of changed ones."""

import cv2
import numpy as np

from compositor.matting.parameters import DEFAULT_MEASUREMENT_PARAMETERS
from compositor.matting.photometry import compute_signal, find_palette, fit_screen_model
from compositor.matting.plate import Plate
from compositor.matting.restoration import apply_elements
from compositor.plan.model import Element


def test_apply_elements_continues_a_gradient_under_a_hidden_word():
    background = (
        np.linspace((20, 40, 120), (120, 160, 240), 300).round().astype(np.uint8)[:, None].repeat(400, 1)
    )
    page = cv2.putText(background.copy(), "answer", (100, 150), 0, 1, (255, 255, 255), 2)
    result = apply_elements(page, [Element("hidden", (0.24, 0.4, 0.55, 0.53))], None)
    assert cv2.absdiff(result, background).max() <= 2


def test_apply_elements_keeps_a_shown_word_within_a_hidden_drawing():
    page = np.full((300, 400, 3), 255, np.uint8)
    expected = cv2.putText(page.copy(), "word", (150, 150), 0, 1, (0, 0, 0), 2)
    page = cv2.rectangle(expected.copy(), (120, 100), (260, 180), (200, 0, 0), 3)
    elements = [Element("hidden", (0.28, 0.31, 0.67, 0.62)), Element("shown", (0.36, 0.4, 0.6, 0.53))]
    assert np.array_equal(apply_elements(page, elements, None), expected)


def test_apply_elements_restores_a_changed_fill_that_reaches_the_page_edge():
    page = np.zeros((300, 400, 3), np.uint8)
    page[240:] = 255
    screen = page.copy()
    screen[240:260] = 0
    parameters = DEFAULT_MEASUREMENT_PARAMETERS.occlusion.photometry
    signal = compute_signal(page, (100, 75))
    measured = np.pad(np.ones((71, 96), bool), 2)
    palette = find_palette(signal, parameters)
    model = fit_screen_model(
        signal, palette, 100 + 110 * signal, measured, measured, parameters, parameters.full_schedule
    )
    empty = np.zeros_like(measured)
    plate = Plate(np.uint8(100 + screen * (110 / 255)), measured, empty, empty, model)
    result = apply_elements(page, [Element("changed", (0, 0.8, 1, 1))], plate)
    assert result[:257].max() < 20
    assert result[263:].min() > 225
