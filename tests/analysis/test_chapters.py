from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import msgspec
import pymupdf
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.synthetic_lecture import SCREEN, generate_contents, make_build_steps

from compositor.analysis.chapters import derive_chapters, merge_chapters, retitle_chapters
from compositor.deck.collection import DeckCollection
from compositor.deck.generator import SlideContent, write_deck
from compositor.plan.model import (
    Chapter,
    Comparison,
    DeckFile,
    Element,
    Plan,
    Position,
    Screen,
    Slide,
    Span,
    VideoFile,
)

CONTENTS = generate_contents(4)
PAGE_CONTENTS = [
    CONTENTS[0],
    *make_build_steps(CONTENTS[1]),  # Pages 2 to 4.
    CONTENTS[2],
    replace(CONTENTS[3], heading=CONTENTS[2].heading),  # Page 6 has page 5's heading over other text.
    SlideContent("", bar_values=()),  # Page 7 has no text.
]


@pytest.fixture(scope="module")
def decks(tmp_path_factory):
    path = tmp_path_factory.mktemp("chapters") / "deck.pdf"
    write_deck(path, PAGE_CONTENTS)
    return DeckCollection([path])


def make_screen(*intervals):
    """Return a screen with a span for each (page number or None, seconds) pair."""
    spans = []
    start = 0.0
    for page_number, seconds in intervals:
        end = start + seconds
        if page_number:
            spans.append(Span(start, end, "slide", Slide(1, page_number), Position.from_placement(SCREEN)))
        else:
            spans.append(Span(start, end, "occluded"))
        start = end
    return Screen(tuple(spans))


@pytest.mark.parametrize(
    ("intervals", "expected_starts"),
    [
        pytest.param([(1, 5), (2, 1), (3, 1), (4, 1), (5, 5)], [0, 5, 8], id="build steps"),
        pytest.param([(1, 5), (2, 1.9), (5, 2)], [0, 6.9], id="minimum duration"),
        pytest.param([(5, 5), (6, 5)], [0, 5], id="shared heading"),
        pytest.param([(1, 5), (5, 5), (1, 8), (5, 5), (6, 5)], [0, 5, 23], id="brief return"),
        pytest.param([(1, 5), (5, 5), (1, 60), (5, 5)], [0, 5, 10, 70], id="long return"),
        pytest.param([(1, 5), (None, 30), (1, 5)], [0], id="interruption"),
        pytest.param([(None, 1), (1, 5)], [0], id="early first slide"),
        pytest.param([(None, 9), (1, 5)], [0, 9], id="late first slide"),
    ],
)
def test_derive_chapters_returns_expected_starts(decks, intervals, expected_starts):
    assert [chapter.start for chapter in derive_chapters([make_screen(*intervals)], decks)] == expected_starts


@pytest.mark.parametrize(
    ("second_crop", "expected_starts"),
    [
        pytest.param((0.1, 0.55, 0.9, 0.95), [0, 5], id="disjoint"),
        pytest.param((0.1, 0.3, 0.9, 0.7), [0, 5], id="less than half"),
        pytest.param((0.11, 0.06, 0.91, 0.46), [0], id="measurement noise"),
        pytest.param((0.2, 0.1, 0.5, 0.3), [0], id="close-up"),
    ],
)
def test_derive_chapters_separates_crops_of_one_page_unless_they_overlap(decks, second_crop, expected_starts):
    spans = tuple(
        Span(start, start + 5, "slide", Slide(1, 1, 1, crop), Position.from_placement(SCREEN))
        for start, crop in ((0, (0.1, 0.05, 0.9, 0.45)), (5, second_crop))
    )
    assert [chapter.start for chapter in derive_chapters([Screen(spans)], decks)] == expected_starts


def test_derive_chapters_uses_page_number_when_page_has_no_title(decks):
    chapters = derive_chapters([make_screen((None, 5), (1, 5), (7, 5))], decks)
    assert [chapter.title for chapter in chapters] == ["Start", CONTENTS[0].heading, "Slide 7"]


def test_derive_chapters_uses_second_screen_when_first_shows_no_slide(decks):
    screens = [make_screen((1, 5), (None, 5), (6, 5)), make_screen((None, 3), (5, 12))]
    assert [chapter.start for chapter in derive_chapters(screens, decks)] == [0, 5, 10]


@given(st.lists(st.tuples(st.none() | st.integers(1, 7), st.floats(0.04, 30)), min_size=1, max_size=8))
def test_derive_chapters_returns_ascending_span_starts_from_zero(decks, intervals):
    screen = make_screen(*intervals)
    starts = [chapter.start for chapter in derive_chapters([screen], decks)]
    assert starts[0] == 0
    assert all(earlier < later for earlier, later in pairwise(starts))
    assert set(starts) <= {span.start for span in screen.spans}


def test_merge_chapters_replaces_derived_chapter_when_embedded_one_is_near():
    derived = [Chapter(0, "Start"), Chapter(10, "Graphs"), Chapter(30, "Trees")]
    embedded = [Chapter(9.5, "Lecture"), Chapter(50, "Questions"), Chapter(99, "Past the end")]
    titles = [chapter.title for chapter in merge_chapters(derived, embedded, 60)]
    assert titles == ["Start", "Lecture", "Trees", "Questions"]


def make_compared_screen(decks, *element_specs):
    """Return 5 s of page 1. A spec is a state, the index of a word of the heading, and an end time."""
    words = decks.extract_text_lines(0)[0].words
    elements = tuple(Element(state, words[index].box, end=end) for state, index, end in element_specs)
    (span,) = make_screen((1, 5)).spans
    return Screen((msgspec.structs.replace(span, comparison=Comparison(span.slide, elements)),))


@pytest.mark.parametrize(
    ("element_spec", "expected_title"),
    [
        pytest.param(("hidden", -1, None), CONTENTS[0].heading.rsplit(" ", 1)[0], id="never revealed"),
        pytest.param(("hidden", -1, 3), CONTENTS[0].heading, id="revealed later"),
        pytest.param(("changed", -1, None), "Slide 1", id="rewritten"),
        pytest.param(("added", -1, None), CONTENTS[0].heading, id="underlined"),
    ],
)
def test_derive_chapters_titles_with_shown_words(decks, element_spec, expected_title):
    assert derive_chapters([make_compared_screen(decks, element_spec)], decks) == (
        Chapter(0, expected_title),
    )


def test_derive_chapters_uses_page_number_when_screen_has_another_version(decks):
    span = Span(0, 5, "differs", Slide(1, 1), Position.from_placement(SCREEN))
    assert derive_chapters([Screen((span,))], decks) == (Chapter(0, "Slide 1"),)


@pytest.mark.parametrize(
    ("chapter", "expected_title"),
    [
        pytest.param(Chapter(0, CONTENTS[0].heading), "Slide 1", id="derived"),
        pytest.param(Chapter(0, CONTENTS[0].heading, confirmed=True), CONTENTS[0].heading, id="confirmed"),
        pytest.param(Chapter(0, "Welcome"), "Welcome", id="edited"),
    ],
)
def test_retitle_chapters_changes_only_derived_titles(decks, chapter, expected_title):
    video = VideoFile(Path("talk.mp4"), "", (640, 360), 5)
    plan = Plan(video, (DeckFile(Path("deck.pdf"), "", 7),), (make_screen((1, 5)),), (chapter,))
    (retitled,) = retitle_chapters(plan, [make_compared_screen(decks, ("changed", 0, None))], decks)
    assert retitled.title == expected_title


def test_derive_chapters_separates_unrelated_slides_when_page_labels_are_equal(tmp_path):
    write_deck(tmp_path / "deck.pdf", [PAGE_CONTENTS[index] for index in (0, 4, 5)])
    with pymupdf.open(tmp_path / "deck.pdf") as document:
        document.set_page_labels([{"startpage": 0, "prefix": "1"}])
        document.saveIncr()
    chapters = derive_chapters([make_screen((1, 5), (2, 5), (3, 5))], DeckCollection([tmp_path / "deck.pdf"]))
    assert chapters == (Chapter(0, CONTENTS[0].heading), Chapter(5, CONTENTS[2].heading))
