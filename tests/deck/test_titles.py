"""Slide titles from the outline and from headings."""

from typing import NamedTuple

import pymupdf
import pytest

from compositor.deck.collection import DeckCollection

INVISIBLE_RENDER_MODE = 3


class Line(NamedTuple):
    baseline_points: int
    font_points: int
    text: str
    render_mode: int = 0


CONTENT_SLIDE = [
    Line(20, 9, "Course name"),
    Line(60, 26, "Shortest paths"),
    Line(90, 26, "in graphs"),
    Line(200, 20, "Body text"),
]


@pytest.fixture
def get_title(tmp_path):
    """A function that writes a one-page deck with the given lines, and returns that page's title."""

    def write_page_and_get_title(lines, outline_entry=None, degrees=0):
        width, height = (480, 640) if degrees else (640, 480)
        with pymupdf.open() as document:
            page = document.new_page(width=width, height=height)
            page.set_rotation(degrees)
            for line in lines:
                origin = pymupdf.Point(40, line.baseline_points) * page.derotation_matrix
                page.insert_text(
                    origin, line.text, fontsize=line.font_points, rotate=degrees, render_mode=line.render_mode
                )
            document.set_toc([[1, outline_entry, 1]] if outline_entry else [])
            document.save(tmp_path / "deck.pdf")
        return DeckCollection([tmp_path / "deck.pdf"]).get_title(0)

    return write_page_and_get_title


@pytest.mark.parametrize("degrees", [0, 90])
def test_title_is_largest_top_line_with_continuation(get_title, degrees):
    assert get_title(CONTENT_SLIDE, degrees=degrees) == "Shortest paths in graphs"


def test_title_is_outline_entry_only_when_slide_shows_it(get_title):
    assert get_title(CONTENT_SLIDE, "Shortest Paths") == "Shortest Paths"
    assert get_title(CONTENT_SLIDE, "Slide 1: Body text") == "Body text"
    assert get_title(CONTENT_SLIDE, "Slide Number 1") == "Shortest paths in graphs"
    assert get_title(CONTENT_SLIDE, "Shortest paths at Examplecorp") == "Shortest paths in graphs"


def test_title_is_heading_when_larger_text_below_was_not_compared(get_title):
    assert get_title([Line(60, 26, "Who did it?"), Line(300, 44, "The gardener")]) == "Who did it?"


def test_title_is_largest_text_when_slide_is_a_cover(get_title):
    assert get_title([Line(20, 9, "Course name"), Line(240, 40, "Graphs")]) == "Graphs"


def test_title_ignores_invisible_text(get_title):
    assert get_title([Line(50, 40, "Private note", INVISIBLE_RENDER_MODE), Line(90, 20, "Shown")]) == "Shown"


def test_title_is_slide_number_when_page_has_no_words(get_title):
    assert get_title([Line(50, 20, "12")]) == "Slide 1"
