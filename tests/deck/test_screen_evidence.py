"""Decks that have more than the screen showed: annotations, rewritten headings and unmarked notes."""

import numpy as np
import pymupdf
import pytest
from support.synthetic_lecture import (
    FRAME_RATE,
    SCREEN,
    get_no_lecturer,
    hold_pages,
    measure_corner_error,
    simulate_recording,
)

from compositor import Options, analyze, enhance
from compositor.deck.collection import DeckCollection
from compositor.plan.model import Slide

BULLETS = ("The moon pulls the ocean", "Spring tides follow the new moon", "Pilots read the tide tables")


def write_slide(page, heading, origin=(0, 0), scale=1.0):
    """Write `heading` and `BULLETS` as a slide of 640 by 400 points times `scale`, without a background."""
    for index, text in enumerate((heading, *BULLETS)):
        point = np.add(origin, np.multiply((40, 60 + 60 * index), scale))
        page.insert_text(point.tolist(), text, fontsize=(24 if index else 32) * scale)


def make_slide(heading="Tides and old harbors"):
    page = pymupdf.open().new_page(width=640, height=400)
    write_slide(page, heading)
    return page


def record_page(page, video_path):
    """Simulate 2 s of a screen that shows `page`, with its annotations."""
    image = np.asarray(page.get_pixmap(matrix=pymupdf.Matrix(1.5, 1.5)).pil_image())
    simulate_recording(video_path, hold_pages((2 * FRAME_RATE, image)), lecturer=get_no_lecturer)


@pytest.fixture(scope="module")
def plain_video_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("plain") / "talk.mp4"
    record_page(make_slide(), path)
    return path


def test_analyze_selects_the_annotations_that_screen_showed(tmp_path):
    page = make_slide()
    page.add_freetext_annot((40, 290, 400, 330), "Exam on Friday", fontsize=24)
    page.add_highlight_annot(page.search_for("Pilots read"))
    page.add_strikeout_annot(page.search_for("tide tables"))
    record_page(page, tmp_path / "talk.mp4")
    page.add_freetext_annot((40, 345, 400, 385), "Private remark", fontsize=24)
    page.add_highlight_annot(page.search_for("The moon pulls"))
    page.add_strikeout_annot(page.search_for("Spring tides"))
    page.add_ink_annot([[(480, 100), (560, 140), (500, 200)]])
    page.add_text_annot((560, 300), "Private note")
    page.parent.save(tmp_path / "deck.pdf")

    (screen,) = analyze(tmp_path / "talk.mp4", tmp_path / "deck.pdf").plan.screens

    (span,) = screen.spans
    assert span.slide == Slide(1, 1, annotations=(1, 2, 3))
    assert span.elements == ()
    decks = DeckCollection([tmp_path / "deck.pdf"])
    assert decks.extract_text_lines(span.slide)[-1].text == "Exam on Friday"
    assert decks.get_drawn_annotations(Slide(1, 1)) == ()


def test_chapters_only_uses_page_number_when_heading_was_rewritten(plain_video_path, tmp_path):
    make_slide("Tides and old layoffs").parent.save(tmp_path / "deck.pdf")
    result = enhance(
        plain_video_path, tmp_path / "deck.pdf", tmp_path / "out.mp4", options=Options(encoder="copy")
    )
    assert [chapter.title for chapter in result.plan.chapters] == ["Slide 1"]


@pytest.mark.parametrize("page_size", [(540, 720), (720, 540)], ids=["portrait", "landscape"])
def test_analyze_crops_to_screen_when_notes_page_has_no_border(plain_video_path, tmp_path, page_size):
    width, height = page_size
    left, top, scale = (width - 448) / 2, 30, 0.7
    page = pymupdf.open().new_page(width=width, height=height)
    write_slide(page, "Tides and old harbors", (left, top), scale)
    page.insert_text((left, 345), "Skip the budget", fontsize=34)
    page.parent.save(tmp_path / "deck.pdf")

    plan = analyze(plain_video_path, tmp_path / "deck.pdf").plan

    expected_crop = np.divide((left, top, left + 448, top + 280), page_size * 2)
    np.testing.assert_allclose(plan.screens[0].spans[0].slide.crop, expected_crop, atol=0.01)
    assert measure_corner_error(plan, SCREEN) < 6
    assert [chapter.title for chapter in plan.chapters] == ["Tides and old harbors"]
