import numpy as np
from support.synthetic_lecture import generate_contents, make_deck

from compositor.analysis.features.band_pass import compute_mean_product
from compositor.analysis.recognition.displacement import find_displaced_cells
from compositor.analysis.recognition.page_database import PageDatabase
from compositor.core.progress import ignore_progress
from compositor.deck.collection import DeckCollection


def test_find_displaced_cells_marks_shifted_text_and_not_other_text(tmp_path):
    make_deck(tmp_path / "deck.pdf", generate_contents(3))
    database = PageDatabase(DeckCollection([tmp_path / "deck.pdf"]), ignore_progress)
    detail = database.get_detail(0, 0.75)
    shifted_detail = np.roll(detail, (2, -3), (0, 1))
    other_detail = database.get_detail(2, 0.75)
    is_text = compute_mean_product(detail, detail) > 20
    assert find_displaced_cells(detail, shifted_detail, database.parameters)[is_text].mean() > 0.9
    assert find_displaced_cells(detail, other_detail, database.parameters)[is_text].mean() < 0.2
