import pytest

from compositor.deck.collection import DeckCollection
from compositor.deck.generator import SlideContent, write_deck
from compositor.plan.model import Slide


def test_has_page_stays_false_after_lookup_of_missing_page(tmp_path):
    write_deck(tmp_path / "deck.pdf", [SlideContent("Tides")])
    decks = DeckCollection([tmp_path / "deck.pdf"])
    with pytest.raises(LookupError):
        decks.get_index(Slide(1, 2))
    assert not decks.has_page(Slide(1, 2))
