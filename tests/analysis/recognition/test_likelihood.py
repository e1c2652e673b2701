import cv2
import numpy as np
import pytest
from support.synthetic_lecture import generate_contents, make_deck

from compositor.analysis.features.band_pass import CellMoments, apply_band_pass, compute_cell_means
from compositor.analysis.parameters.recognition import RecognitionParameters
from compositor.analysis.recognition.likelihood import score_pages
from compositor.analysis.recognition.page_database import MATCHING_SIZE


@pytest.fixture
def page(tmp_path):
    (image,) = make_deck(tmp_path / "deck.pdf", generate_contents(1))
    luma = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    return cv2.resize(luma, MATCHING_SIZE, interpolation=cv2.INTER_AREA).astype(np.float32)


def score_noisy_screen(pages, screen):
    """Return the result of `score_pages` for `screen` with reduced contrast and added noise."""
    screen = 0.5 * screen + 60 + np.random.default_rng(0).normal(0, 2, screen.shape).astype(np.float32)
    details = list(map(apply_band_pass, pages))
    page_lumas = np.array(list(map(compute_cell_means, pages)))
    return score_pages(
        details,
        [CellMoments.from_images(detail, apply_band_pass(screen)) for detail in details],
        page_lumas,
        compute_cell_means(screen),
        valid_cells=np.ones(page_lumas[0].shape, bool),
        noise_energy=0.4,
        parameters=RecognitionParameters(),
    )


def test_score_pages_rejects_later_build_when_its_shared_text_is_better_aligned(page):
    shifted = cv2.warpAffine(page, np.float32([[1, 0, 0.3], [0, 1, 0]]), MATCHING_SIZE, borderValue=255)
    later_build = shifted.copy()
    later_build[200:220, 30:70] = page[60:80, 30:70]
    scores, _ = score_noisy_screen([page, later_build], shifted)
    assert scores[0] > scores[1]


def test_score_pages_gives_equal_scores_when_occluder_outline_resembles_hidden_build(page):
    later_build = page.copy()
    later_build[185:215, 246:290] = 120
    screen = page.copy()
    screen[183:, 244:] = 0
    scores, _ = score_noisy_screen([page, later_build], screen)
    assert scores[1] == pytest.approx(scores[0], abs=1)


def test_score_pages_marks_occluder_when_it_covers_most_of_screen(page):
    screen = page.copy()
    screen[100:] = 20
    _, occluded_cells = score_noisy_screen([page], screen)
    assert occluded_cells[10:].all()
    assert not occluded_cells[:9].any()
