"""The choice between similar decks. test_runner.py tests pairing on recordings."""

from compositor.analysis.deck_scoring import select_best_decks


def test_select_best_decks_prefers_final_deck_when_draft_lacks_shown_slides():
    common_slide_scores = {"draft": 100.0, "final": 99.0}
    new_slide_scores = {"draft": 20.0, "final": 90.0}
    assert select_best_decks([common_slide_scores] * 20 + [new_slide_scores] * 2 + [{}]) == ["final"]


def test_select_best_decks_returns_tie_when_each_deck_matches_half_of_frames():
    assert select_best_decks([{"one": 50.0}] * 12 + [{"two": 50.0}] * 10) == ["one", "two"]
