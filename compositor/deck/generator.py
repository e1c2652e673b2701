"""Synthetic PDF decks, for the demo and the tests."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pymupdf

from compositor.deck.mupdf_lock import lock_mupdf

RgbColor = tuple[float, float, float]
"""Red, green and blue, from 0 to 1."""

PAGE_SIZE_POINTS = (640, 400)

# The page template. All lengths are in points, from the top left corner.
MARGIN_POINTS = 36
HEADING_BASELINE_POINTS = 58
RULE_Y_POINTS = 74
BULLET_SPACING_POINTS = 42
CHART_LEFT_POINTS = 410
CHART_BOTTOM_POINTS = 340
CHART_HEIGHT_POINTS = 130
BAR_WIDTH_POINTS = 36
BAR_SPACING_POINTS = 50


@dataclass(frozen=True)
class SlideContent:
    """The content of one page: a heading, bullet points, and a bar chart with values from 0 to 1."""

    heading: str
    bullets: tuple[str, ...] = ()
    bar_values: tuple[float, ...] = ()


@dataclass(frozen=True)
class Theme:
    """The colors of a deck. `accent` is used for headings, bullet symbols and bars."""

    background: RgbColor = (1.0, 1.0, 1.0)
    text: RgbColor = (0.1, 0.1, 0.12)
    accent: RgbColor = (0.09, 0.33, 0.62)


LIGHT_THEME = Theme()


@lock_mupdf()
def write_deck(path: Path, contents: Sequence[SlideContent], theme: Theme = LIGHT_THEME) -> None:
    """Write a PDF with one page for each item of `contents`. Equal arguments give identical files."""
    width, height = PAGE_SIZE_POINTS
    with pymupdf.open() as document:
        for page_number, content in enumerate(contents, 1):
            page = document.new_page(width=width, height=height)
            page.draw_rect(page.rect, color=None, fill=theme.background)
            _draw_heading(page, content.heading, theme)
            _draw_bullets(page, content.bullets, theme)
            _draw_bar_chart(page, content.bar_values, theme)
            page.insert_text((width - 44, height - 14), str(page_number), fontsize=12, color=theme.text)
        document.save(path, no_new_id=True)


def _draw_heading(page: pymupdf.Page, heading: str, theme: Theme) -> None:
    origin = (MARGIN_POINTS, HEADING_BASELINE_POINTS)
    page.insert_text(origin, heading, fontname="hebo", fontsize=30, color=theme.accent)
    rule_end = (PAGE_SIZE_POINTS[0] - MARGIN_POINTS, RULE_Y_POINTS)
    page.draw_line((MARGIN_POINTS, RULE_Y_POINTS), rule_end, color=theme.accent, width=1.5)


def _draw_bullets(page: pymupdf.Page, bullets: Sequence[str], theme: Theme) -> None:
    for index, text in enumerate(bullets):
        y_offset = BULLET_SPACING_POINTS * index
        page.draw_circle((44, 117 + y_offset), 4, color=None, fill=theme.accent)
        page.insert_text((60, 124 + y_offset), text, fontsize=20, color=theme.text)


def _draw_bar_chart(page: pymupdf.Page, values: Sequence[float], theme: Theme) -> None:
    """Draw one bar with a percentage label for each of `values`, which are from 0 to 1."""
    for index, value in enumerate(values):
        left = CHART_LEFT_POINTS + BAR_SPACING_POINTS * index
        top = CHART_BOTTOM_POINTS - CHART_HEIGHT_POINTS * value
        bar = (left, top, left + BAR_WIDTH_POINTS, CHART_BOTTOM_POINTS)
        page.draw_rect(bar, color=None, fill=theme.accent)
        page.insert_text((left + 2, CHART_BOTTOM_POINTS + 18), f"{value:.0%}", fontsize=13, color=theme.text)
