"""Slide titles, from the PDF outline or from a slide's heading."""

import re
from collections.abc import Sequence

import pymupdf

from compositor.deck.parameters import DEFAULT_HEADING_PARAMETERS, HeadingParameters
from compositor.deck.text import TextLine, normalize_text

MAX_TITLE_CHARACTERS = 120
# Exporters generate outline entries such as "Slide 3: Graphs". Only the text after the number is a title.
SLIDE_NUMBER_PREFIX_PATTERN = re.compile(
    r"^(slide|page|folie|diapositiv[ae]|snímek|dia|слайд)( number)? ?\d+\s*(:|$)", re.IGNORECASE
)


def read_outline_titles(document: pymupdf.Document) -> dict[int, str]:
    """Return the outline's titles by page number, from 1. The caller holds `lock_mupdf`.

    If several entries point to one page, the last is used, which is the most deeply nested.
    """
    titles = {}
    for _, entry, page_number in document.get_toc():
        if title := normalize_text(SLIDE_NUMBER_PREFIX_PATTERN.sub("", entry)):
            titles[page_number] = title
    return titles


def select_title(
    heading_lines: Sequence[TextLine], shown_lines: Sequence[TextLine], outline_title: str | None
) -> str | None:
    """Return `outline_title` if `shown_lines` contain it, and otherwise the heading, or None without one.

    An outline entry is not displayed, and may repeat a heading that is covered or was never revealed.
    """
    shown_text = _fold_text("".join(line.text for line in shown_lines))
    if outline_title and (folded_title := _fold_text(outline_title)) and folded_title in shown_text:
        return _truncate_title(outline_title)
    return _truncate_title(" ".join(line.text for line in heading_lines)) or None


def find_heading_lines(
    lines: Sequence[TextLine],
    aspect_ratio: float,
    is_compared: bool,
    parameters: HeadingParameters = DEFAULT_HEADING_PARAMETERS,
) -> list[TextLine]:
    """Return the largest line near the top of a slide and its continuation lines, or [] without words.

    `lines` are ordered from top to bottom, and `aspect_ratio` is the slide's width divided by its height.
    `is_compared` says that `lines` have only words that a screen showed. Much larger text further down is a
    cover slide's title. Without `is_compared`, such text may be an answer that was never revealed, so it
    takes precedence only over a running header.
    """
    lines = [line for line in lines if _is_horizontal_text(line, aspect_ratio, parameters)]
    if not lines:
        return []
    candidates = [line for line in lines if line.box[1] < parameters.heading_zone_fraction] or lines
    top_font_size = _get_max_font_size(candidates)
    if _get_max_font_size(lines) > parameters.cover_font_size_ratio * top_font_size and (
        is_compared or top_font_size < parameters.min_heading_size_fraction
    ):
        candidates = lines
    font_size = _get_max_font_size(candidates)
    min_font_size = parameters.min_font_size_ratio * font_size
    max_spacing = parameters.max_line_spacing_ems * font_size

    first_line = next(line for line in candidates if line.font_size >= min_font_size)
    heading_lines = [first_line]
    for line in lines[lines.index(first_line) + 1 :]:
        previous_line = heading_lines[-1]
        is_drop_shadow = line.text == previous_line.text
        if line.font_size < min_font_size or is_drop_shadow:
            continue
        spacing = line.box[1] - previous_line.box[1]
        if spacing > max_spacing or len(heading_lines) == parameters.max_line_count:
            break
        heading_lines.append(line)
    return heading_lines


def _fold_text(text: str) -> str:
    """Return the letters and digits of `text`, without case."""
    return "".join(filter(str.isalnum, text.casefold()))


def _get_max_font_size(lines: Sequence[TextLine]) -> float:
    return max(line.font_size for line in lines)


def _is_horizontal_text(line: TextLine, slide_aspect_ratio: float, parameters: HeadingParameters) -> bool:
    """Return whether `line` has `min_letter_count` letters, and a box wider than `min_line_aspect_ratio`."""
    left, top, right, bottom = line.box
    has_letters = sum(map(str.isalpha, line.text)) >= parameters.min_letter_count
    width = (right - left) * slide_aspect_ratio  # As a fraction of the slide's height.
    return has_letters and width > parameters.min_line_aspect_ratio * (bottom - top)


def _truncate_title(title: str) -> str:
    if len(title) <= MAX_TITLE_CHARACTERS:
        return title
    return title[: MAX_TITLE_CHARACTERS - 1].rstrip() + "\N{HORIZONTAL ELLIPSIS}"
