"""Extraction of the glyphs that are visible on a rendered page. The caller holds `lock_mupdf`.

A PDF also contains text that renders as nothing: transparent, clipped, under a shape, or in the color of its
background. So the page is rendered with and without its text, and each glyph must explain a difference.
"""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
import pymupdf
from pymupdf import mupdf

from compositor.deck.parameters import TextParameters
from compositor.deck.rasterizer import get_crop_rectangle, rasterize_page, remove_text
from compositor.numeric.arrays import Indices, Mask
from compositor.plan.model import Crop

EXTRACTION_FLAGS = pymupdf.TEXT_MEDIABOX_CLIP | pymupdf.TEXT_ACCURATE_BBOXES | pymupdf.TEXT_INHIBIT_SPACES


class Glyph(NamedTuple):
    """One character. Lengths are in points on the displayed page."""

    text: str
    box: Crop  # As long as its advance along the line, and tight across it.
    baseline: float  # The y coordinate of its origin.
    font_size: float
    argb: int  # Its color, as 0xAARRGGBB.


class GlyphLine(NamedTuple):
    """The glyphs of one line, in reading order."""

    glyphs: list[Glyph]
    is_vertical: bool


def extract_visible_glyphs(
    display_list: pymupdf.DisplayList, crop: Crop, parameters: TextParameters
) -> list[GlyphLine]:
    """Return the lines that are visible within `crop`, with only their visible glyphs and whitespace."""
    lines = list(_iterate_lines(display_list))
    if not lines:
        return []
    ink_map = _InkMap(display_list, crop, parameters)
    visible_lines: list[GlyphLine] = []
    # Where lines overlap, as when a word is covered and retyped, the ink belongs to the last one drawn.
    for line in reversed(lines):
        if any(_is_shadow(line, other, parameters.max_shadow_offset_ems) for other in visible_lines):
            continue
        has_ink = ink_map.claim_ink(line.glyphs)
        glyphs = [
            glyph for glyph, keep in zip(line.glyphs, has_ink, strict=True) if keep or glyph.text.isspace()
        ]
        if not all(glyph.text.isspace() for glyph in glyphs):
            visible_lines.append(line._replace(glyphs=glyphs))
    return visible_lines[::-1]


class _InkMap:
    """The ink of `crop`: the pixels that differ between rasterizations with and without the page's text.

    Lines claim ink one after another, so that each pixel is attributed to only one of overlapping lines.
    """

    def __init__(self, display_list: pymupdf.DisplayList, crop: Crop, parameters: TextParameters) -> None:
        rectangle = get_crop_rectangle(display_list, crop)
        self._parameters = parameters
        self._origin = np.array([rectangle.x0, rectangle.y0] * 2)
        self._scale = parameters.raster_side_pixels / max(rectangle.width, rectangle.height)
        size = max(1, round(rectangle.width * self._scale)), max(1, round(rectangle.height * self._scale))
        self._image = rasterize_page(display_list, size, crop)
        self._background = rasterize_page(remove_text(display_list), size, crop)
        self._is_unclaimed = np.ones(self._image.shape[:2], bool)

    def claim_ink(self, glyphs: list[Glyph]) -> Mask:
        """Return which `glyphs` of one line have enough unclaimed ink in their boxes, and claim that ink.

        The result has one element per glyph.
        """
        boxes = (np.array([glyph.box for glyph in glyphs]) - self._origin) * self._scale
        boxes = np.c_[np.floor(boxes[:, :2]), np.ceil(boxes[:, 2:])].astype(int)
        areas = np.prod(boxes[:, 2:] - boxes[:, :2], 1)
        is_empty = np.array(
            [glyph.box[0] == glyph.box[2] or glyph.box[1] == glyph.box[3] for glyph in glyphs]
        )
        boxes = boxes.clip(0, self._image.shape[1::-1] * 2)
        colors = np.array([glyph.argb for glyph in glyphs])
        ink_counts = np.zeros(len(glyphs))
        for argb in np.unique(colors).tolist():
            ink_counts[colors == argb] = self._claim_color(boxes[colors == argb], argb)
        has_ink = ink_counts > self._parameters.min_ink_fraction * areas
        # A combining mark, or the second letter of a ligature, has no extent and follows its predecessor.
        for index in np.flatnonzero(is_empty).tolist():
            has_ink[index] = index > 0 and has_ink[index - 1]
        return has_ink

    def _claim_color(self, boxes: Indices, argb: int) -> Indices:
        """Claim the unclaimed pixels that text has moved toward `argb`, and return their count in each box.

        `boxes` is (n, 4): left, top, right and bottom, in pixels of the raster. `argb` is 0xAARRGGBB.
        """
        origin = boxes[:, :2].min(0)
        region = np.s_[origin[1] : boxes[:, 3].max(), origin[0] : boxes[:, 2].max()]
        background = self._background[region].astype(np.float32)
        if not background.size:
            return np.zeros(len(boxes), int)
        alpha, *color = argb.to_bytes(4)
        expected = (np.array(color, np.float32) - background) * (alpha / 255)
        expected_codes = np.linalg.norm(expected, axis=-1)
        observed_codes = ((self._image[region] - background) * expected).sum(-1) / (expected_codes + 1e-3)
        min_codes = self._parameters.min_contrast_codes
        is_ink = (np.minimum(observed_codes, expected_codes) > min_codes) & self._is_unclaimed[region]
        # Ink that is stronger than this color belongs to text beneath it, as under a watermark.
        is_claimed = is_ink & (observed_codes < expected_codes + min_codes)
        local_boxes = boxes - np.tile(origin, 2)
        for left, top, right, bottom in local_boxes.tolist():
            self._is_unclaimed[region][top:bottom, left:right] &= ~is_claimed[top:bottom, left:right]
        sums = cv2.integral(is_ink.view(np.uint8))
        left, top, right, bottom = local_boxes.T
        return sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]


def _iterate_lines(display_list: pymupdf.DisplayList) -> Iterator[GlyphLine]:
    """Yield the lines in drawing order. PyMuPDF's dictionaries replace the tight boxes by the font's."""
    text_page = display_list.get_textpage(EXTRACTION_FLAGS)
    for block in text_page:
        for line in block:
            direction = line.m_internal.dir
            if glyphs := [_convert_character(character.m_internal) for character in line]:
                yield GlyphLine(glyphs, abs(direction.y) > abs(direction.x))


def _convert_character(character: mupdf.fz_stext_char) -> Glyph:
    box = mupdf.ll_fz_rect_from_quad(character.quad)
    return Glyph(
        chr(character.c), (box.x0, box.y0, box.x1, box.y1), character.origin.y, character.size, character.argb
    )


def _is_shadow(line: GlyphLine, later_line: GlyphLine, max_offset_ems: float) -> bool:
    """Return whether `line` is a drop shadow: `later_line` repeats its text at almost the same position."""
    first, later_first = line.glyphs[0], later_line.glyphs[0]
    offset = max(abs(first.box[0] - later_first.box[0]), abs(first.baseline - later_first.baseline))
    return offset < max_offset_ems * first.font_size and (
        [glyph.text for glyph in line.glyphs] == [glyph.text for glyph in later_line.glyphs]
    )
