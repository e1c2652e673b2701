import pytest
from support.synthetic_lecture import SCREEN, generate_contents, make_deck

from compositor.analysis.detection.detector import ScreenDetector
from compositor.analysis.detection.keypoint_proposals import KeypointProposer
from compositor.analysis.parameters import AnalysisParameters
from compositor.analysis.parameters.detection import SearchBudgetParameters
from compositor.analysis.recognition.page_database import PageDatabase
from compositor.core.progress import ignore_progress
from compositor.deck.collection import DeckCollection


@pytest.mark.parametrize(("has_screen", "expected_count"), [(False, 1), (True, 0)])
def test_detect_screens_searches_without_budget_only_when_no_screen_is_tracked(
    tmp_path, capture_luma, has_screen, expected_count
):
    pages = make_deck(tmp_path / "deck.pdf", generate_contents(1))
    database = PageDatabase(DeckCollection([tmp_path / "deck.pdf"]), ignore_progress)
    parameters = AnalysisParameters(search_budget=SearchBudgetParameters(max_failure_count=0.0))
    detector = ScreenDetector(database, KeypointProposer(database), parameters)
    result = detector.detect_screens(capture_luma([SCREEN], pages), 0.0, has_screen=has_screen)
    assert len(result.matches) == expected_count
