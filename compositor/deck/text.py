"""Extraction of the text that a PDF page shows. Callers that pass a display list hold `lock_mupdf`."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import median_high

import pymupdf

from compositor.deck.glyphs import Glyph, GlyphLine, extract_visible_glyphs
from compositor.deck.parameters import DEFAULT_TEXT_PARAMETERS, TextParameters
from compositor.deck.rasterizer import get_crop_rectangle
from compositor.plan.model import Crop

# TeX typesets an accent as a separate spacing glyph, over or under its letter.
COMBINING_BY_SPACING_ACCENT = dict(
    zip(
        "`\u00af\u00a8\u00b4\u00b8\u02c6\u02c7\u02d8\u02d9\u02da\u02db\u02dc\u02dd",
        "\u0300\u0304\u0308\u0301\u0327\u0302\u030c\u0306\u0307\u030a\u0328\u0303\u030b",
        strict=True,
    )
)
SUPERSCRIPTS = dict(
    zip(
        "0123456789+-\N{MINUS SIGN}=()abcdefghijklmnoprstuvwxyzT",
        "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻᵀ",
        strict=True,
    )
)
SUBSCRIPTS = dict(
    zip("0123456789+-\N{MINUS SIGN}=()aehijklmnoprstuvx", "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎ₐₑₕᵢⱼₖₗₘₙₒₚᵣₛₜᵤᵥₓ", strict=True)
)
# Expanding these compatibility characters would change the meaning, as from "10⁶" to "106".
PRESERVED_DECOMPOSITION_TAGS = ("<super>", "<sub>", "<fraction>", "<circle>", "<square>")
UNPRINTABLE_CATEGORIES = ("Cc", "Co", "Cs")  # Control, private-use and surrogate code points.
ASCENT_EMS = 0.8
DESCENT_EMS = 0.2


@dataclass(frozen=True)
class TextWord:
    """Text without spaces, and its tight bounding box as fractions of the slide's size."""

    text: str
    box: Crop


@dataclass(frozen=True)
class TextLine:
    """One line of text on a slide."""

    words: tuple[TextWord, ...]
    box: Crop  # Left, top, right and bottom, as fractions of the slide's size.
    font_size: float  # As a fraction of the slide's height.

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)


def extract_text_lines(
    display_list: pymupdf.DisplayList, crop: Crop, parameters: TextParameters = DEFAULT_TEXT_PARAMETERS
) -> list[TextLine]:
    """Return the lines that leave visible ink within `crop` of a page, from top to bottom."""
    rectangle = get_crop_rectangle(display_list, crop)
    page_to_slide = rectangle.torect(pymupdf.Rect(0, 0, 1, 1))
    lines = []
    for line in extract_visible_glyphs(display_list, crop, parameters):
        glyphs = _compose_accents(line.glyphs)
        words = tuple(
            TextWord(text, tuple(_compute_bounds(word_glyphs) * page_to_slide))
            for word_glyphs in _split_words(GlyphLine(glyphs, line.is_vertical), parameters.min_space_ems)
            if (text := normalize_text(_format_word(word_glyphs, line.is_vertical, parameters)))
        )
        if not words:
            continue
        glyphs = [glyph for glyph in glyphs if not glyph.text.isspace()]
        font_size = median_high(glyph.font_size for glyph in glyphs)
        box = _compute_bounds(glyphs)
        if not line.is_vertical:
            baseline = median_high(glyph.baseline for glyph in glyphs)
            box.y0 = min(box.y0, baseline - ASCENT_EMS * font_size)
            box.y1 = max(box.y1, baseline + DESCENT_EMS * font_size)
        lines.append(TextLine(words, tuple(box * page_to_slide), font_size / rectangle.height))
    return sorted(lines, key=lambda line: (round(line.box[1] * rectangle.height), line.box[0]))


def find_word_boxes(display_list: pymupdf.DisplayList, crop: Crop) -> list[Crop]:
    """Return the bounding box of each word within `crop` of a page, as fractions of that crop's size."""
    page_to_slide = get_crop_rectangle(display_list, crop).torect(pymupdf.Rect(0, 0, 1, 1))
    text_page = display_list.get_textpage(pymupdf.TEXT_MEDIABOX_CLIP | pymupdf.TEXT_ACCURATE_BBOXES)
    words = pymupdf.TextPage(text_page).extractWORDS()
    boxes = (pymupdf.Rect(word[:4]) * page_to_slide & (0, 0, 1, 1) for word in words)
    return [tuple(box) for box in boxes if not box.is_empty]


def normalize_text(text: str) -> str:
    """Return `text` with ligatures and font variants expanded, whitespace collapsed and bullets stripped."""
    text = " ".join(unicodedata.normalize("NFC", "".join(map(_expand_character, text))).split())
    text = "".join(
        character
        for character in text
        if unicodedata.category(character) not in UNPRINTABLE_CATEGORIES
        and character != "\N{REPLACEMENT CHARACTER}"
    )
    return text.strip(" \N{BULLET}")


def _expand_character(character: str) -> str:
    """Return the NFKC form of `character`, unless it is a spacing accent or that would change its meaning."""
    is_preserved = unicodedata.decomposition(character).startswith(PRESERVED_DECOMPOSITION_TAGS)
    if is_preserved or character in COMBINING_BY_SPACING_ACCENT:
        return character
    return unicodedata.normalize("NFKC", character)


def _compose_accents(glyphs: Sequence[Glyph]) -> list[Glyph]:
    """Return `glyphs` with each spacing accent merged into the adjacent letter that it is centered on."""
    composed = dict(enumerate(glyphs))
    for index, accent in enumerate(glyphs):
        if accent.text not in COMBINING_BY_SPACING_ACCENT:
            continue
        center = (accent.box[0] + accent.box[2]) / 2
        for letter_index in (index + 1, index - 1):
            letter = composed.get(letter_index)
            if letter and letter.text[0].isalpha() and letter.box[0] < center < letter.box[2]:
                text = letter.text.replace("\N{LATIN SMALL LETTER DOTLESS I}", "i")
                composed[letter_index] = letter._replace(text=text + COMBINING_BY_SPACING_ACCENT[accent.text])
                del composed[index]
                break
    return list(composed.values())


def _split_words(line: GlyphLine, min_space_ems: float) -> Iterator[list[Glyph]]:
    """Split `line` at whitespace, and at gaps of `min_space_ems`, since TeX writes no space characters."""
    axis = int(line.is_vertical)
    word: list[Glyph] = []
    for glyph in line.glyphs:
        is_space = glyph.text.isspace()
        if word and (is_space or _has_gap(word, glyph, axis, min_space_ems)):
            yield word
            word = []
        if not is_space:
            word.append(glyph)
    if word:
        yield word


def _has_gap(word: Sequence[Glyph], glyph: Glyph, axis: int, min_space_ems: float) -> bool:
    """Return whether `glyph` is more than `min_space_ems` outside `word`, along `axis`: 0 for x, 1 for y."""
    # Scripts with wide characters have no spaces, and are justified by their character spacing.
    if all(unicodedata.east_asian_width(item.text[0]) in ("W", "F") for item in (word[-1], glyph)):
        return False
    start = min(item.box[axis] for item in word)
    end = max(item.box[axis + 2] for item in word)
    gap = max(glyph.box[axis] - end, start - glyph.box[axis + 2])
    return gap > min_space_ems * max(glyph.font_size, word[-1].font_size)


def _format_word(glyphs: Sequence[Glyph], is_vertical: bool, parameters: TextParameters) -> str:
    """Return the text of `glyphs`, with raised and lowered runs as superscripts and subscripts."""
    base = max(glyphs, key=lambda glyph: glyph.font_size)
    min_ratio, max_ratio = parameters.script_size_ratio_range

    def get_script_marker(glyph: Glyph) -> str:
        shift = base.baseline - glyph.baseline
        is_smaller = min_ratio * base.font_size < glyph.font_size < max_ratio * base.font_size
        if is_vertical or not is_smaller or abs(shift) < parameters.min_script_shift_ems * base.font_size:
            return ""
        return "^" if shift > 0 else "_"

    return "".join(
        _format_script(normalize_text("".join(glyph.text for glyph in run)), marker)
        for marker, run in groupby(glyphs, get_script_marker)
    )


def _format_script(text: str, marker: str) -> str:
    """Return `text` as a superscript if `marker` is "^", as a subscript if "_", and unchanged if "".

    Where Unicode lacks the characters, the result is plain text such as "^(2q)".
    """
    if not marker:
        return text
    table = SUPERSCRIPTS if marker == "^" else SUBSCRIPTS
    if all(character in table for character in text):
        return "".join(table[character] for character in text)
    if not any(map(str.isalnum, text)):  # A prime, an asterisk or a trademark sign.
        return text
    return marker + (text if len(text) == 1 else f"({text})")


def _compute_bounds(glyphs: Sequence[Glyph]) -> pymupdf.Rect:
    """Return the bounding box of `glyphs`, in points on the page."""
    lefts, tops, rights, bottoms = zip(*(glyph.box for glyph in glyphs), strict=True)
    return pymupdf.Rect(min(lefts), min(tops), max(rights), max(bottoms))
