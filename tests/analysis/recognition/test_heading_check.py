import cv2
import numpy as np
import pytest

from compositor.analysis.features.band_pass import apply_band_pass
from compositor.analysis.parameters.recognition import RecognitionParameters
from compositor.analysis.recognition.heading_check import has_other_text

HEADING = "Iterative approximation of a kernel matrix"


def draw_heading(text):
    page = np.full((960, 1280), 255, np.uint8)
    cv2.putText(page, text, (40, 115), cv2.FONT_HERSHEY_SIMPLEX, 1.7, 0, 3)
    return cv2.resize(page, (320, 240), interpolation=cv2.INTER_AREA).astype(np.float32)


def smear_letters(image):
    """Replace the letters' detail by noise, as a codec does at a low bit rate."""
    smeared = cv2.GaussianBlur(image, (0, 0), 3, sigmaY=0.5)
    noise = cv2.blur(np.random.default_rng(1).normal(0, 0.6, image.shape), (1, 7))
    return (smeared + noise * (255 - smeared)).astype(np.float32)


@pytest.mark.parametrize(
    ("screen_text", "expected"), [(HEADING, False), ("Why would anyone bother with all of it", True)]
)
def test_has_other_text_compares_words_when_letters_are_smeared(screen_text, expected):
    outlier_cells = np.zeros((24, 32), bool)
    outlier_cells[2, 1:20] = True
    page_detail = apply_band_pass(draw_heading(HEADING))
    screen_detail = apply_band_pass(smear_letters(draw_heading(screen_text)))
    assert has_other_text(page_detail, screen_detail, outlier_cells, RecognitionParameters()) is expected
