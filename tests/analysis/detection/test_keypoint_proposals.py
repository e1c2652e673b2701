import cv2
import numpy as np
from support.synthetic_lecture import FRAME_SIZE, SCREEN, generate_contents, make_deck

from compositor.analysis.detection.keypoint_proposals import KeypointProposer
from compositor.analysis.recognition.page_database import PageDatabase
from compositor.core.progress import ignore_progress
from compositor.deck.collection import DeckCollection
from compositor.imaging.geometry import UNIT_SQUARE, Placement


def draw_random_values():
    return cv2.randu(np.zeros(4), 0, 1).tolist()


def test_propose_placements_finds_page_without_changing_callers_random_state(tmp_path, capture_luma):
    pages = make_deck(tmp_path / "deck.pdf", generate_contents(3))
    proposer = KeypointProposer(PageDatabase(DeckCollection([tmp_path / "deck.pdf"]), ignore_progress))
    pyramid = capture_luma([SCREEN], [pages[1]])
    cv2.setRNGSeed(7)
    expected_values = draw_random_values()
    cv2.setRNGSeed(7)
    proposals = proposer.propose_placements(pyramid, Placement(UNIT_SQUARE * FRAME_SIZE, FRAME_SIZE), [])
    assert draw_random_values() == expected_values
    _, page = proposals[0]
    assert page == 1
