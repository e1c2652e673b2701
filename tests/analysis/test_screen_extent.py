"""Portrait pages without a marked slide, on screens with and without visible edges."""

from types import SimpleNamespace

import cv2
import numpy as np
import pymupdf
import pytest
from support.media_fixtures import write_recording

from compositor.analysis import screen_extent
from compositor.analysis.chapters import derive_chapters
from compositor.analysis.parameters.shown_content import ScreenExtentParameters
from compositor.analysis.recognition.page_database import PageDatabase
from compositor.core.progress import ignore_progress
from compositor.deck.collection import DeckCollection
from compositor.media.decode.video_reader import VideoReader
from compositor.plan.model import FULL_PAGE, Plan, Position, Screen, Slide, Span, VideoFile
from compositor.plan.summary import summarize_plan

FRAME_SIZE = (480, 520)
PAGE_SIZE = (360, 480)
PAGE_LEFT, PAGE_TOP = 60, 20
SLIDE_BOX = np.s_[20:220, 20:340]  # In the page's pixels.
PAPER_LUMA = 200
LINES = ("Tides and old harbors", "The moon pulls the ocean", "Pilots read the tide tables")
POSITION = Position(((60, 20), (420, 20), (420, 500), (60, 500)))
SPAN = Span(0, 3, "slide", Slide(1, 1), POSITION)


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    """One portrait page with a borderless slide and one line of notes."""
    path = tmp_path_factory.mktemp("extent") / "deck.pdf"
    page = pymupdf.open().new_page(width=PAGE_SIZE[0], height=PAGE_SIZE[1])
    for index, text in enumerate(LINES):
        page.insert_text((45, 65 + 55 * index), text, fontsize=20 if index else 24)
    page.insert_text((45, 300), "Skip the budget", fontsize=16)
    page.parent.save(path)
    return PageDatabase(DeckCollection([path]), ignore_progress)


def crop_recorded_page(directory, database, shown_box, wall_luma, frame_height=FRAME_SIZE[1]):
    """Record `shown_box` of the page on a wall, and return the result of `crop_to_screens` for `SPAN`."""
    page = cv2.resize(database.decks.rasterize(0, (720, 960)), PAGE_SIZE, interpolation=cv2.INTER_AREA)
    image = np.full((*FRAME_SIZE[::-1], 3), wall_luma, np.uint8)
    image[PAGE_TOP:, PAGE_LEFT:][shown_box] = page[shown_box] * (PAPER_LUMA / 255)
    image = cv2.GaussianBlur(image, (0, 0), 0.8)[:frame_height]
    video = VideoReader(write_recording(directory / "talk.mp4", [image] * 3, frame_rate=1))
    (screen,) = screen_extent.crop_to_screens([Screen((SPAN,))], video, database)
    return screen


def list_summary_reasons(screen, directory):
    plan = Plan(VideoFile(directory / "talk.mp4", "", FRAME_SIZE, SPAN.end), (), (screen,), ())
    return [issue.reason for issue in summarize_plan(plan).doubts]


@pytest.mark.parametrize("frame_height", [520, 400, 280])
def test_crop_to_screens_rejects_notes_page_when_screen_has_no_edges(tmp_path, database, frame_height):
    screen = crop_recorded_page(tmp_path, database, SLIDE_BOX, PAPER_LUMA, frame_height)
    assert [(span.state, span.slide) for span in screen.spans] == [("occluded", None)]
    assert [chapter.title for chapter in derive_chapters([screen], database.decks)] == ["Start"]
    assert list_summary_reasons(screen, tmp_path) == [
        f"left as filmed: {screen_extent.UNCONFIRMED_PAGE_REASON}"
    ]


@pytest.mark.parametrize("wall_luma", [PAPER_LUMA, 90])
def test_crop_to_screens_keeps_portrait_page_when_it_is_shown_whole(tmp_path, database, wall_luma):
    assert crop_recorded_page(tmp_path, database, np.s_[:480, :360], wall_luma).spans == (SPAN,)


def test_crop_to_screens_crops_notes_page_when_screen_is_brighter_than_wall(tmp_path, database):
    (span,) = crop_recorded_page(tmp_path, database, SLIDE_BOX, 90).spans
    np.testing.assert_allclose(span.slide.crop, np.divide((20, 20, 340, 220), PAGE_SIZE * 2), atol=0.01)


def test_crop_to_screens_rejects_portrait_page_when_no_cell_matches(tmp_path, database):
    (span,) = crop_recorded_page(tmp_path, database, np.s_[:0, :0], 90).spans
    assert (span.state, span.reason) == ("occluded", screen_extent.UNCONFIRMED_PAGE_REASON)


def test_measure_frame_extent_ignores_cells_that_match_only_another_page(monkeypatch):
    def match_page(*_, extra_pages, use_shortlist=True):
        """Match a screen that shows page 0, on which no cell of another page matches."""
        page = 0 if use_shortlist else extra_pages[0]
        return SimpleNamespace(page=page, inlier_points=np.full((0 if page else 20, 2), 0.25))

    monkeypatch.setattr(screen_extent, "match_page", match_page)
    extent = screen_extent._measure_frame_extent(None, None, 1, True, None, ScreenExtentParameters())
    assert extent == FULL_PAGE  # No edge is found, so the caller must verify the whole page.


@pytest.mark.parametrize(("row_count", "expected"), [(12, False), (24, True)])
def test_spans_content_ignores_page_number_only_when_match_is_higher_than_slide(row_count, expected):
    matched_cells = np.zeros((30, 40), bool)
    matched_cells[2 : 2 + row_count, 5:35] = True
    content_cells = matched_cells.copy()
    content_cells[29, 19:21] = True
    parameters = ScreenExtentParameters()
    assert screen_extent._spans_content(matched_cells, content_cells, parameters) == expected


def test_summary_lists_span_when_too_little_of_page_is_lit(tmp_path):
    span = screen_extent._crop_span(SPAN, (0, 0, 1, 0.03), FRAME_SIZE)
    assert list_summary_reasons(Screen((span,)), tmp_path) == [
        "left as filmed: too little of the page is within the lit screen"
    ]
