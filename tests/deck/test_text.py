"""Which text of a page counts as visible, and how its glyphs are joined."""

import pymupdf
import pytest

from compositor.deck.collection import DeckCollection
from compositor.deck.text import normalize_text

FONT_POINTS = 24
ORIGIN = pymupdf.Point(40, 60)
WHITE = (1, 1, 1)
NAME_BOX = pymupdf.Rect(108, 35, 400, 70)  # Covers what follows "Case: " at `ORIGIN`.


@pytest.fixture
def page():
    return pymupdf.open().new_page(width=640, height=400)


@pytest.fixture
def extract_texts(page, tmp_path):
    """A function that saves `page` as a deck, and returns the text of its lines."""

    def save_and_extract_texts():
        page.parent.save(tmp_path / "deck.pdf")
        return [line.text for line in DeckCollection([tmp_path / "deck.pdf"]).extract_text_lines(0)]

    return save_and_extract_texts


def write_runs(page, *runs):
    """Write consecutive runs of (text, size in ems, rise in ems, advance before it in ems) on one line."""
    x = ORIGIN.x
    for text, size_ems, rise_ems, advance_ems in runs:
        x += advance_ems * FONT_POINTS
        page.insert_text((x, ORIGIN.y - rise_ems * FONT_POINTS), text, fontsize=size_ems * FONT_POINTS)
        x += pymupdf.Font("helv").text_length(text, fontsize=size_ems * FONT_POINTS)


def cover_with_image(page):
    pixmap = pymupdf.Pixmap(pymupdf.csGRAY, 2, 2, bytes((0, 90, 180, 255)), False)
    page.insert_image(NAME_BOX, pixmap=pixmap, keep_proportion=False)


def cover_with_annotation(page):
    annotation = page.add_rect_annot(NAME_BOX)
    annotation.set_colors(stroke=(0, 0, 0), fill=(0, 0, 0))
    annotation.update()


@pytest.mark.parametrize(
    "cover_name",
    [
        pytest.param(lambda page: page.draw_rect(NAME_BOX, fill=(0, 0, 0)), id="box on top"),
        pytest.param(lambda page: page.draw_rect(NAME_BOX, fill=(0, 0, 0), overlay=False), id="box beneath"),
        pytest.param(cover_with_image, id="image"),
        pytest.param(cover_with_annotation, id="annotation"),
    ],
)
def test_text_omits_covered_name(page, extract_texts, cover_name):
    page.insert_text(ORIGIN, "Case: Examplecorp", fontsize=FONT_POINTS)
    cover_name(page)
    assert extract_texts() == ["Case:"]


def test_text_omits_covered_name_when_another_is_typed_over_it(page, extract_texts):
    page.insert_text(ORIGIN, "Case: Examplecorp", fontsize=FONT_POINTS)
    page.draw_rect(NAME_BOX, color=None, fill=WHITE)
    page.insert_text((110, ORIGIN.y), "A large company", fontsize=FONT_POINTS)
    assert extract_texts() == ["Case:", "A large company"]


@pytest.mark.parametrize(
    "style", [{"color": WHITE}, {"color": (0.98, 0.98, 0.98)}, {"fill_opacity": 0.02}, {"render_mode": 3}]
)
def test_text_omits_invisible_line_that_overlaps_a_visible_one(page, extract_texts, style):
    page.insert_text(ORIGIN, "Heading", fontsize=FONT_POINTS)
    page.insert_text(ORIGIN, "Ask legal first", fontsize=40, **style)
    assert extract_texts() == ["Heading"]


def test_text_keeps_line_with_shadow_and_watermark(page, extract_texts):
    page.insert_text((ORIGIN.x + 2, ORIGIN.y + 2), "It is fine, i.e. 1.5", fontsize=FONT_POINTS, color=(0.5,))
    page.insert_text(ORIGIN, "It is fine, i.e. 1.5", fontsize=FONT_POINTS)
    page.insert_text((30, 130), "DRAFT", fontsize=130, fill_opacity=0.2)
    assert extract_texts() == ["DRAFT", "It is fine, i.e. 1.5"]


@pytest.mark.parametrize(
    ("runs", "expected_text"),
    [
        ([("10", 1, 0, 0), ("-6", 0.6, 0.35, 0), (" s", 1, 0, 0)], "10⁻⁶ s"),
        ([("H", 1, 0, 0), ("2", 0.6, -0.15, 0), ("O", 1, 0, 0)], "H₂O"),
        ([("14", 0.6, 0.35, 0), ("C dating", 1, 0, 0)], "¹⁴C dating"),
        ([("2", 1, 0, 0), ("G/n", 0.7, 0.35, 0)], "2^(G/n)"),
        ([("S", 1, 0, 0), ("MALL", 0.8, 0, 0)], "SMALL"),
        ([("un", 1, 0, 0), ("\u00b4", 1, 0, 0.39), ("etage", 1, 0, -0.44)], "un étage"),
        ([("Sch", 1, 0, 0), ("\u00a8", 1, 0, 0.11), ("one", 1, 0, -0.44)], "Schöne"),
        ([("don\u00b4t", 1, 0, 0)], "don\u00b4t"),
    ],
)
def test_text_preserves_scripts_accents_and_spaces(page, extract_texts, runs, expected_text):
    write_runs(page, *runs)
    assert extract_texts() == [expected_text]


def test_normalize_text_expands_only_characters_that_keep_their_meaning():
    assert normalize_text("\N{LATIN SMALL LIGATURE FI}t 10⁶ CO₂ 1½ 5㎡ ①") == "fit 10⁶ CO₂ 1½ 5㎡ ①"
