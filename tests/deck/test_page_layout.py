"""Decks that are exported with rotation, margins, speaker's notes or several slides per page."""

import csv
from functools import partial
from itertools import batched

import numpy as np
import pymupdf
import pytest
from support.synthetic_lecture import (
    SCREEN,
    generate_contents,
    hold_pages,
    make_deck,
    measure_corner_error,
    simulate_recording,
)

from compositor import InputError, analyze, enhance
from compositor.deck.collection import DeckCollection
from compositor.deck.generator import Theme
from compositor.plan.model import FULL_PAGE

PRIVATE_NOTE = "Private: the exam asks about this"
A4_LANDSCAPE_POINTS = (842, 595)
A4_PORTRAIT_POINTS = (595, 842)


def lay_out_slides(source, page_size, slots, has_borders=True, decorate=lambda page, slide_index: None):
    """Return a PDF with the pages of `source` placed in `slots`, which are (left, top, width) in points."""
    document = pymupdf.open()
    for slide_indices in batched(range(len(source)), len(slots), strict=False):
        page = document.new_page(width=page_size[0], height=page_size[1])
        for slide_index, (left, top, width) in zip(slide_indices, slots, strict=False):
            box = pymupdf.Rect(left, top, left + width, top + width * 400 / 640)
            page.show_pdf_page(box, source, slide_index)
            if has_borders:
                page.draw_rect(box, color=(0, 0, 0), width=0.4)
            decorate(page, slide_index)
    return document


def export_rotated(source):
    document = pymupdf.open()
    for slide_index in range(len(source)):
        page = document.new_page(width=400, height=640)
        page.show_pdf_page(page.rect, source, slide_index, rotate=90)
        page.set_rotation(90)
    return document


def export_with_crop_box(source):
    def add_note_outside_crop_box(page, slide_index):
        page.insert_text((60, 40), PRIVATE_NOTE, fontsize=36)
        page.set_cropbox(pymupdf.Rect(50, 80, 690, 480))

    return lay_out_slides(
        source, (800, 600), [(50, 80, 640)], has_borders=False, decorate=add_note_outside_crop_box
    )


def export_as_images(source):
    document = pymupdf.open()
    for source_page in source:
        page = document.new_page(width=source_page.rect.width, height=source_page.rect.height)
        page.insert_image(page.rect, pixmap=source_page.get_pixmap(dpi=150))
    return document


def export_with_beamer_notes(source, slide_left=0, has_thumbnail=True):
    notes_left = 640 - slide_left

    def add_notes(page, slide_index):
        if has_thumbnail:
            page.draw_rect((notes_left, 0, notes_left + 640, 100), color=None, fill=(0.8, 0.8, 0.8))
            page.show_pdf_page(pymupdf.Rect(notes_left + 480, 0, notes_left + 640, 100), source, slide_index)
        page.insert_text((notes_left + 10, 112), PRIVATE_NOTE, fontsize=38)

    return lay_out_slides(source, (1280, 400), [(slide_left, 0, 640)], has_borders=False, decorate=add_notes)


def export_notes_pages(source):
    def add_notes(page, slide_index):
        for line_index in range(4):
            page.insert_text((40, 440 + 50 * line_index), PRIVATE_NOTE, fontsize=32)

    return lay_out_slides(source, A4_PORTRAIT_POINTS, [(60, 70, 475)], decorate=add_notes)


def export_with_comments(source):
    for page in source:
        page.add_freetext_annot((40, 0, 640, 110), PRIVATE_NOTE, fontsize=36)
        page.add_text_annot((300, 300), PRIVATE_NOTE)
    return source


def export_with_margins(source):
    return lay_out_slides(source, A4_LANDSCAPE_POINTS, [(70, 78, 702)], has_borders=False)


def export_two_up(source):
    return lay_out_slides(source, A4_PORTRAIT_POINTS, [(60, 80, 475), (60, 450, 475)], has_borders=False)


def export_four_up(source):
    return lay_out_slides(source, A4_LANDSCAPE_POINTS, [(x, y, 360) for y in (50, 320) for x in (40, 442)])


def export_six_up(source):
    return lay_out_slides(
        source, A4_PORTRAIT_POINTS, [(x, y, 250) for y in (90, 340, 590) for x in (35, 310)]
    )


@pytest.mark.parametrize(
    ("export_deck", "slides_per_page", "has_text"),
    [
        pytest.param(export_rotated, 1, True, id="rotated"),
        pytest.param(export_with_crop_box, 1, True, id="crop box"),
        pytest.param(export_as_images, 1, False, id="image only"),
        pytest.param(export_with_comments, 1, True, id="comments"),
        pytest.param(export_with_margins, 1, True, id="margins"),
        pytest.param(export_with_beamer_notes, 1, True, id="beamer notes"),
        pytest.param(
            partial(export_with_beamer_notes, slide_left=640, has_thumbnail=False),
            1,
            True,
            id="plain notes on the left",
        ),
        pytest.param(export_notes_pages, 1, True, id="notes pages"),
        pytest.param(export_two_up, 2, True, id="2-up"),
        pytest.param(export_four_up, 4, True, id="4-up"),
        pytest.param(lambda source: export_as_images(export_four_up(source)), 4, False, id="4-up scan"),
        pytest.param(export_six_up, 6, True, id="6-up"),
    ],
)
def test_enhance_composites_only_the_slide_when_deck_has_another_layout(
    slide_show, tmp_path, export_deck, slides_per_page, has_text
):
    deck_path = tmp_path / "deck.pdf"
    track_path = tmp_path / "track.csv"
    export_deck(pymupdf.open(slide_show.deck_path)).save(deck_path)

    plan = enhance(slide_show.video_path, deck_path, tmp_path / "out.mp4", track=track_path).plan

    assert len(plan.screens) == 1
    assert measure_corner_error(plan, SCREEN) < 1.5
    indices = slide_show.shown_indices
    rows = list(csv.DictReader(track_path.read_text().splitlines()))[:: slide_show.frames_per_slide]
    assert [int(row["page"]) for row in rows] == [index // slides_per_page + 1 for index in indices]
    if slides_per_page > 1:
        assert [int(row["part"]) for row in rows] == [index % slides_per_page + 1 for index in indices]
    expected_titles = [
        slide_show.contents[index].heading if has_text else f"Slide {index + 1}" for index in indices
    ]
    assert [chapter.title for chapter in plan.chapters] == expected_titles
    slide_show.assert_second_slide_is_composited(tmp_path / "out.mp4")


@pytest.mark.parametrize("export_deck", [export_with_margins, export_four_up])
@pytest.mark.parametrize("background", [(1, 1, 1), (0.05, 0.05, 0.2)], ids=["light", "dark"])
def test_analyze_selects_full_page_when_screen_shows_margins(tmp_path, export_deck, background):
    deck_path = tmp_path / "deck.pdf"
    video_path = tmp_path / "talk.mp4"
    theme = Theme(background=background, text=tuple(1 - value for value in background))
    make_deck(tmp_path / "slides.pdf", generate_contents(8), theme)
    export_deck(pymupdf.open(tmp_path / "slides.pdf")).save(deck_path)
    decks = DeckCollection([deck_path])
    simulate_recording(video_path, hold_pages(*((8, decks.rasterize(index, (960, 600))) for index in (0, 1))))

    plan = analyze(video_path, deck_path).plan

    slides = [span.slide for screen in plan.screens for span in screen.spans]
    assert [(slide.page, slide.part) for slide in slides] == [(1, 0), (2, 0)]
    assert measure_corner_error(plan, SCREEN) < 1


def test_analyze_positions_each_page_when_aspect_ratios_differ(slide_show, tmp_path):
    document = pymupdf.open(slide_show.deck_path)
    document[2].set_cropbox(pymupdf.Rect(0, 0, 480, 400))
    document.save(tmp_path / "deck.pdf")
    images = slide_show.page_images
    pillarboxed_image = np.pad(images[2][:, :720], ((0, 0), (120, 120), (0, 0)))
    simulate_recording(
        tmp_path / "talk.mp4", hold_pages((8, images[1]), (8, pillarboxed_image), (8, images[3]))
    )

    (screen,) = analyze(tmp_path / "talk.mp4", tmp_path / "deck.pdf").plan.screens

    assert [(span.state, span.slide.page) for span in screen.spans] == [("slide", page) for page in (2, 3, 4)]
    expected_corners = SCREEN.get_subregion(0.125, 0, 0.875, 1).corners
    assert np.abs(screen.spans[1].position.corners - expected_corners).max() < 1


def open_presented_slides(document, tmp_path):
    """Save `document`, and return its collection and the indices that `match` would publish."""
    document.save(tmp_path / "deck.pdf")
    decks = DeckCollection([tmp_path / "deck.pdf"])
    return decks, decks.list_presented_slides()


@pytest.mark.parametrize(
    ("page_size", "slot"),
    [
        pytest.param((540, 720), (60, 50, 420), id="7.5x10"),
        pytest.param((432, 648), (36, 50, 360), id="6x9"),
        pytest.param((600, 600), (100, 40, 400), id="square"),
        pytest.param((720, 540), (190, 45, 340), id="10x7.5"),
        pytest.param(A4_LANDSCAPE_POINTS, (251, 45, 340), id="A4 landscape"),
    ],
)
def test_presented_slides_exclude_notes_on_any_paper(slide_show, tmp_path, page_size, slot):
    width, height = page_size

    def add_notes(page, slide_index):
        page.draw_rect((0.1 * width, 0.54 * height, 0.9 * width, 0.99 * height))
        page.insert_text((0.12 * width, 0.7 * height), PRIVATE_NOTE, fontsize=20)

    document = lay_out_slides(pymupdf.open(slide_show.deck_path), page_size, [slot], decorate=add_notes)
    overflow_page = document.new_page(2, width=width, height=height)
    overflow_page.insert_text((0.3 * width, 0.2 * height), PRIVATE_NOTE)

    decks, indices = open_presented_slides(document, tmp_path)

    assert [decks.get_title(index) for index in indices] == [item.heading for item in slide_show.contents]
    assert all("Private" not in line.text for index in indices for line in decks.extract_text_lines(index))


@pytest.mark.parametrize("page_size", [(540, 720), A4_PORTRAIT_POINTS])
def test_presented_slides_are_rejected_when_portrait_page_has_no_border(tmp_path, page_size):
    document = pymupdf.open()
    document.new_page(width=page_size[0], height=page_size[1]).insert_text((40, 500), PRIVATE_NOTE)
    decks, indices = open_presented_slides(document, tmp_path)
    assert decks.get_title(indices[0], was_shown=False) == "Slide 1"
    with pytest.raises(InputError, match="speaker's notes"):
        decks.require_no_notes(indices)


def test_presented_slide_is_full_page_when_slide_has_a_centered_image(tmp_path):
    document = pymupdf.open()
    page = document.new_page(width=720, height=540)
    page.insert_text((40, 70), "A photograph", fontsize=30)
    page.draw_rect((200, 100, 520, 340), fill=(0, 0.5, 0))
    decks, indices = open_presented_slides(document, tmp_path)
    assert [decks.slides[index].crop for index in indices] == [FULL_PAGE]
