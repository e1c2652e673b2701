"""A reviewer's opaque text box over a page's content."""

import cv2
import numpy as np
import pymupdf
import pytest
from support.media_fixtures import write_recording

from compositor.analysis.annotation_selection import select_annotations
from compositor.deck.collection import DeckCollection
from compositor.media.decode.video_reader import VideoReader
from compositor.plan.model import Position, Screen, Slide, Span

PAGE_SIZE = (480, 300)
BOXES = ((30, 95, 330, 135), (30, 195, 330, 235))
YELLOW = (255, 255, 0)


def write_reviewed_deck(path, rotation=0):
    page = pymupdf.open().new_page(width=PAGE_SIZE[0], height=PAGE_SIZE[1])
    page.insert_text((40, 50), "Tides and old harbors", fontsize=28)
    for box in BOXES:
        page.insert_text((40, box[1] + 33), "Name of the patient", fontsize=20)
        page.add_freetext_annot(box, "Ask legal first", fontsize=20, fill_color=(1, 1, 0))
    page.set_rotation(rotation)
    page.parent.save(path)
    return DeckCollection([path])


@pytest.mark.parametrize("rotation", [0, 180])
def test_concealing_annotation_is_flat_fill_when_no_screen_showed_it(tmp_path, rotation):
    decks = write_reviewed_deck(tmp_path / "deck.pdf", rotation)
    image = np.rot90(decks.rasterize(0, PAGE_SIZE), rotation // 90)
    for left, top, right, bottom in BOXES:
        assert (image[top:bottom, left:right] == YELLOW).all()
    assert [line.text for line in decks.extract_text_lines(0)] == ["Tides and old harbors"]


@pytest.mark.parametrize(
    "shown_slide",
    [
        Slide(1, 1),
        Slide(1, 1, annotations=(1,)),
        Slide(1, 1, annotations=(1, 2), filled_annotations=(2,)),
    ],
)
def test_select_annotations_draws_comment_only_when_screen_showed_it(tmp_path, shown_slide):
    decks = write_reviewed_deck(tmp_path / "deck.pdf")
    image = cv2.GaussianBlur(decks.rasterize(shown_slide, PAGE_SIZE), (0, 0), 1) // 2 + 40
    video = VideoReader(write_recording(tmp_path / "talk.mp4", [image] * 2, frame_rate=1))
    span = Span(0, 2, "slide", Slide(1, 1), Position(((0, 0), (480, 0), (480, 300), (0, 300))))

    (screen,) = select_annotations([Screen((span,))], video, decks)

    assert screen.spans[0].slide == shown_slide
    texts = [line.text for line in decks.extract_text_lines(shown_slide)]
    assert texts.count("Ask legal first") == (1 if shown_slide.annotations else 0)
