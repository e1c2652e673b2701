"""Adding a line to each page of a generated deck, for the simulator's decks that differ from the screen."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pymupdf

from compositor.deck.generator import LIGHT_THEME, RgbColor
from compositor.deck.mupdf_lock import lock_mupdf

FONT_SIZE_POINTS = 20
ORIGIN_POINTS = (60, 250)  # The start of the baseline below the third bullet.
SWATCH_WIDTH_POINTS = 60

BoxPoints = tuple[float, float, float, float]  # Left, top, right and bottom.


@dataclass(frozen=True)
class RevisionLine:
    """A line of text whose last element is a word, or a swatch of one color."""

    prefix: str
    element: str | RgbColor


@lock_mupdf()
def add_revision_lines(deck_path: Path, lines: Sequence[RevisionLine]) -> list[BoxPoints]:
    """Draw one of `lines` on each page of the PDF at `deck_path`, and save the file in place.

    Return the box of each line's `element`, in points from the page's top left corner.
    """
    with pymupdf.open(deck_path) as document:
        boxes = [_draw_line(page, line) for page, line in zip(document, lines, strict=True)]
        document.saveIncr()
    return boxes


def _draw_line(page: pymupdf.Page, line: RevisionLine) -> BoxPoints:
    """Draw `line` on `page`, and return the box of its element."""
    x, baseline = ORIGIN_POINTS
    word = line.element if isinstance(line.element, str) else ""
    page.insert_text((x, baseline), line.prefix + word, fontsize=FONT_SIZE_POINTS, color=LIGHT_THEME.text)
    left = x + pymupdf.get_text_length(line.prefix, fontsize=FONT_SIZE_POINTS)
    width = pymupdf.get_text_length(word, fontsize=FONT_SIZE_POINTS) if word else SWATCH_WIDTH_POINTS
    box = (left, baseline - FONT_SIZE_POINTS, left + width, baseline + FONT_SIZE_POINTS / 4)
    if not word:
        page.draw_rect(box, color=None, fill=line.element)
    return box
