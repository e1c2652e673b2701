import cv2
import numpy as np

from compositor.matting.foreground import estimate_blurred_alpha

VISIBLE = np.ones((150, 200), bool)


def draw_disk(radius, value):
    return cv2.circle(np.zeros(VISIBLE.shape, np.float32), (100, 75), radius, value, -1)


def test_estimate_blurred_alpha_follows_the_blur_when_body_is_out_of_focus():
    opacity = cv2.GaussianBlur(draw_disk(40, 1), (0, 0), 6)
    alpha = estimate_blurred_alpha(opacity > 0.05, 130 * opacity, VISIBLE, ~VISIBLE, 200)
    assert alpha[75, 100] == 1
    assert 0 < alpha[75, 146] < alpha[75, 142] < 0.8


def test_estimate_blurred_alpha_returns_none_when_dark_clothes_have_a_pale_outline():
    magnitude = draw_disk(40, 20) + draw_disk(32, 45)
    assert estimate_blurred_alpha(magnitude > 0, magnitude, VISIBLE, ~VISIBLE, 200) is None
