"""The labeling of build steps that differ only in the color of one line."""

import cv2
import pymupdf
import pytest
from support.synthetic_lecture import FRAME_RATE, SCREEN, hold_pages, simulate_recording

from compositor import analyze
from compositor.analysis.parameters.timeline import ColorVariantParameters
from compositor.analysis.recognition.color_variants import find_color_variants
from compositor.analysis.recognition.page_database import PageDatabase
from compositor.analysis.timeline.color_labeling import ColorLabeler
from compositor.core.progress import ignore_progress
from compositor.deck.collection import DeckCollection
from compositor.media.decode.video_reader import VideoReader
from compositor.plan.model import Position, Slide, Span

RED = (0.8, 0, 0)
BLUE = (0.15, 0.15, 0.9)
GRAY = (0.24, 0.24, 0.24)  # The luma of the other two.
LINES = ("Momentum damps the oscillation", "Adam scales each coordinate", "Warm restarts escape plateaus")
# The first line and its color. Page 4 repeats page 1, and page 5 has other words.
PAGES = [
    (LINES[0], RED),
    (LINES[0], BLUE),
    (LINES[0], GRAY),
    (LINES[0], RED),
    ("Clipping bounds a step", BLUE),
]
FRAMES_PER_PAGE = 12


@pytest.fixture(scope="module")
def deck_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("color_variants") / "deck.pdf"
    with pymupdf.open() as document:
        for first_line, color in PAGES:
            page = document.new_page(width=640, height=360)
            page.insert_text((40, 60), "Optimization methods", fontname="hebo", fontsize=30)
            page.insert_text((60, 130), first_line, fontsize=22, color=color)
            page.insert_text((60, 180), LINES[1:], fontsize=22, lineheight=2.2)
        document.save(path)
    return path


@pytest.fixture(scope="module")
def database(deck_path):
    return PageDatabase(DeckCollection([deck_path]), ignore_progress)


def record_pages(path, database, page_numbers, **arguments):
    images = [database.decks.rasterize(number - 1, (1280, 720)) for number in page_numbers]
    simulate_recording(path, hold_pages(*((FRAMES_PER_PAGE, image) for image in images)), **arguments)
    return path


def list_page_starts(spans):
    return [(round(span.start * FRAME_RATE), span.slide.page) for span in spans]


@pytest.mark.parametrize(("page", "expected"), [(0, [0, 1, 2]), (3, [3, 2, 1]), (4, [4])])
def test_find_color_variants_omits_duplicates_and_pages_with_other_words(database, page, expected):
    assert find_color_variants(page, database, ColorVariantParameters()).pages == expected


def test_analyze_names_each_build_step_when_steps_differ_only_in_hue(tmp_path, deck_path, database):
    video_path = record_pages(tmp_path / "talk.mp4", database, [2, 1, 3])
    (screen,) = analyze(video_path, deck_path).plan.screens
    assert list_page_starts(screen.spans) == [(0, 2), (12, 1), (24, 3)]


def test_label_segment_keeps_page_when_recording_is_monochrome(tmp_path, database):
    def remove_chroma(index, image):
        return cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)

    video_path = record_pages(tmp_path / "talk.mp4", database, [2], postprocess=remove_chroma)
    span = Span(0, FRAMES_PER_PAGE / FRAME_RATE, "slide", Slide(1, 2), Position.from_placement(SCREEN))
    labeler = ColorLabeler(VideoReader(video_path), database, ColorVariantParameters())
    assert labeler.label_segment([span]) == [span]
