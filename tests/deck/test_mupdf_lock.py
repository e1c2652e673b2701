"""Thread safety of the deck package, and its effect on PyMuPDF's process-wide state."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pymupdf
import pytest

from compositor import InputError
from compositor.deck import mupdf_lock
from compositor.deck.builds import BuildDetector
from compositor.deck.collection import DeckCollection
from compositor.deck.generator import SlideContent, write_deck
from compositor.deck.loader import open_deck
from compositor.deck.revision_lines import RevisionLine, add_revision_lines

CONTENTS = [SlideContent("Graphs", ("Nodes",)), SlideContent("Graphs", ("Nodes", "Edges"), (0.5,))]


def read_all_properties(decks):
    """Call each method of `decks` that uses PyMuPDF, and return the results."""
    return [
        (
            decks.rasterize(index, decks.get_raster_size(index, 160)).tobytes(),
            decks.get_title(index),
            decks.get_page_label(index),
            decks.has_images(index),
            decks.find_word_boxes(slide),
            BuildDetector(decks).is_same_slide(0, index),
        )
        for index, slide in enumerate(decks.slides)
    ]


def test_deck_package_calls_pymupdf_only_under_lock(tmp_path):
    path = tmp_path / "deck.pdf"
    pymupdf_directory = str(Path(pymupdf.__file__).parent)
    lock_states = []

    def record_lock_state(frame, event, argument):
        if event == "call" and frame.f_code.co_filename.startswith(pymupdf_directory):
            caller_module = frame.f_back.f_globals["__name__"]
            # The garbage collector may run a finalizer anywhere.
            if caller_module.startswith("compositor.") and frame.f_code.co_name != "__del__":
                lock_states.append((frame.f_back.f_code.co_qualname, mupdf_lock._MUPDF_LOCK._is_owned()))

    sys.setprofile(record_lock_state)
    try:
        write_deck(path, CONTENTS)
        add_revision_lines(path, [RevisionLine("Weight: ", "one")] * 2)
        open_deck(path).require_readable_pages()
        read_all_properties(DeckCollection([path]))
    finally:
        sys.setprofile(None)

    assert lock_states
    assert {caller for caller, is_locked in lock_states if not is_locked} == set()


def test_deck_collections_give_same_results_when_used_from_several_threads(tmp_path):
    path = tmp_path / "deck.pdf"
    write_deck(path, CONTENTS)
    expected = read_all_properties(DeckCollection([path]))
    collections = [DeckCollection([path]), DeckCollection([path])] * 4

    with ThreadPoolExecutor(4) as executor:
        results = list(executor.map(read_all_properties, collections))

    assert results == [expected] * len(collections)


@pytest.mark.parametrize("host_setting", [False, True])
def test_open_deck_restores_mupdf_error_display(tmp_path, monkeypatch, host_setting):
    monkeypatch.setattr(pymupdf, "JM_mupdf_show_errors", host_setting)
    write_deck(tmp_path / "deck.pdf", CONTENTS)
    (tmp_path / "damaged.pdf").write_text("not a PDF")

    open_deck(tmp_path / "deck.pdf")
    with pytest.raises(InputError):
        open_deck(tmp_path / "damaged.pdf")

    assert pymupdf.TOOLS.mupdf_display_errors() == host_setting
