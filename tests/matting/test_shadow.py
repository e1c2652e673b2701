import cv2
import numpy as np
import pytest

from compositor.imaging.morphology import erode_image
from compositor.matting.foreground import estimate_blurred_alpha
from compositor.matting.residual import Exposure
from compositor.matting.shadow import ShadowParameters, ShadowSegmenter

SHAPE, AMBIENT, LIT = (110, 150), (44, 42, 40), (120, 125, 120)


def draw_figure(x, y):
    """Return the masks of a head and of a whole figure whose neck is at (`x`, `y`)."""
    head = cv2.circle(np.zeros(SHAPE, np.uint8), (x, y - 4), 4, 1, -1)
    return head > 0, cv2.rectangle(head.copy(), (x - 12, y), (x + 12, SHAPE[0]), 1, -1) > 0


def segment_figure(segmenter, body, cast, body_color, head=None):
    """Return the shadow mask for a figure in `body_color`, whose `head` has the shadow's color."""
    plate = np.full((*SHAPE, 3), LIT, np.float32)
    camera = plate.copy()
    camera[cast] = AMBIENT
    camera[body] = body_color
    if head is not None:
        camera[head] = AMBIENT
    exposure = Exposure(np.eye(3, 4), np.zeros_like(plate), 2.0, 1.2, 0.0, True)
    foreground = body | cast
    visible = np.ones(SHAPE, bool)
    previous = np.zeros(SHAPE, np.int8)
    surround = np.array(AMBIENT, float)
    return segmenter.segment_frame(
        camera, plate, foreground, foreground, visible, previous, surround, exposure
    )


@pytest.fixture
def segmenter():
    return ShadowSegmenter(SHAPE[1], ShadowParameters())


@pytest.mark.parametrize("shift", [8, -8])
def test_segment_frame_keeps_head_when_it_has_shadow_color(segmenter, shift):
    head, body = draw_figure(70, 40)
    _, cast = draw_figure(70 + shift, 42)
    shadow = segment_figure(segmenter, body, cast, (30, 22, 24), head)
    assert shadow[erode_image(head, 1)].mean() < 0.25
    assert shadow[cast & ~body].mean() > 0.85


@pytest.mark.parametrize("shift", [8, -8])
def test_segment_frame_separates_clothes_when_their_color_is_near_shadow_color(segmenter, shift):
    _, body = draw_figure(70, 40)
    _, cast = draw_figure(70 + shift, 42)
    shadow = segment_figure(segmenter, body, cast, (52, 39, 42))
    assert shadow[erode_image(body, 1)].mean() < 0.01
    assert shadow[cast & ~body].mean() > 0.85


def test_segment_frame_keeps_figure_when_it_has_shadow_color_and_casts_no_shadow(segmenter):
    _, body = draw_figure(70, 40)
    for _ in range(3):
        assert not segment_figure(segmenter, body, body, (45, 42, 41)).any()


def test_estimate_blurred_alpha_takes_a_body_with_a_strong_outline_as_sharp():
    _, body = draw_figure(70, 40)
    magnitude = np.where(erode_image(body, 1), 20, 100).astype(np.float32) * body
    visible = np.ones(SHAPE, bool)
    assert estimate_blurred_alpha(body, magnitude, visible, ~visible, SHAPE[1]) is None
