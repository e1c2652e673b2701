"""Rasterization of PDF pages. The caller holds `lock_mupdf`."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np
import pymupdf
from pymupdf import mupdf

from compositor.imaging.geometry import Size
from compositor.numeric.arrays import ByteImage
from compositor.plan.model import FULL_PAGE, Crop

# The annotations that a reviewer or presenter adds. Others, such as a video's poster, are page content.
MARKUP_ANNOTATION_TYPES = (
    *(mupdf.PDF_ANNOT_TEXT, mupdf.PDF_ANNOT_FREE_TEXT, mupdf.PDF_ANNOT_STAMP, mupdf.PDF_ANNOT_INK),
    *(mupdf.PDF_ANNOT_HIGHLIGHT, mupdf.PDF_ANNOT_UNDERLINE, mupdf.PDF_ANNOT_SQUIGGLY),
    *(mupdf.PDF_ANNOT_STRIKE_OUT, mupdf.PDF_ANNOT_CARET, mupdf.PDF_ANNOT_REDACT),
    *(mupdf.PDF_ANNOT_LINE, mupdf.PDF_ANNOT_SQUARE, mupdf.PDF_ANNOT_CIRCLE),
    *(mupdf.PDF_ANNOT_POLYGON, mupdf.PDF_ANNOT_POLY_LINE),
    *(mupdf.PDF_ANNOT_FILE_ATTACHMENT, mupdf.PDF_ANNOT_SOUND),
)
# These may display a comment. The others are already plain shapes.
COMMENT_ANNOTATION_TYPES = (
    *(mupdf.PDF_ANNOT_FREE_TEXT, mupdf.PDF_ANNOT_STAMP),
    *(mupdf.PDF_ANNOT_INK, mupdf.PDF_ANNOT_REDACT),
)

type FillColor = tuple[int, ...]  # Red, green and blue, from 0 to 255.


def get_crop_rectangle(page: pymupdf.Page | pymupdf.DisplayList, crop: Crop) -> pymupdf.Rect:
    """Convert `crop` from fractions of `page` to points, on the page as displayed after its rotation."""
    return pymupdf.Rect(crop) * pymupdf.Matrix(page.rect.width, page.rect.height)


def list_markup_annotations(page: pymupdf.Page) -> dict[int, int]:
    """Return the `PDF_ANNOT_*` type of each markup annotation of `page`, by its number.

    Numbers count all annotations of the page from 1, in drawing order.
    """
    types = enumerate(map(mupdf.pdf_annot_type, _iterate_annotations(page)), 1)
    return {number: kind for number, kind in types if kind in MARKUP_ANNOTATION_TYPES}


def build_display_list(
    page: pymupdf.Page,
    annotation_numbers: Collection[int] = (),
    fill_colors: Mapping[int, FillColor] | None = None,
) -> pymupdf.DisplayList:
    """Return the drawing commands of `page`, with only the markup annotations in `annotation_numbers`.

    One that may display a comment is replaced by its filled bounding box if `fill_colors` has its number.
    """
    display_list = pymupdf.DisplayList(mupdf.fz_bound_page(page.this))
    device = mupdf.fz_new_list_device(display_list.this)
    arguments = device, mupdf.FzMatrix(), mupdf.FzCookie()
    mupdf.fz_run_page_contents(page.this, *arguments)
    for number, annotation in enumerate(_iterate_annotations(page), 1):
        kind = mupdf.pdf_annot_type(annotation)
        if kind in MARKUP_ANNOTATION_TYPES and number not in annotation_numbers:
            continue
        if kind in COMMENT_ANNOTATION_TYPES and fill_colors and number in fill_colors:
            _fill_rectangle(device, mupdf.pdf_bound_annot(annotation), fill_colors[number])
        else:
            mupdf.pdf_run_annot(annotation, *arguments)
    mupdf.fz_run_page_widgets(page.this, *arguments)
    mupdf.fz_close_device(device)
    return display_list


def remove_text(display_list: pymupdf.DisplayList) -> pymupdf.DisplayList:
    """Return a copy of `display_list` without its glyphs."""
    bounds = mupdf.fz_bound_display_list(display_list.this)
    copy = pymupdf.DisplayList(bounds)
    list_device = mupdf.fz_new_list_device(copy.this)
    # A glyph is culled only if it lies mostly within a rectangle, and may extend past the page.
    culled_rectangle = mupdf.fz_expand_rect(bounds, max(display_list.rect.width, display_list.rect.height))
    device = mupdf.fz_new_culling_device_with_rects(list_device, 1, culled_rectangle)
    mupdf.fz_run_display_list(display_list.this, device, mupdf.FzMatrix(), bounds, mupdf.FzCookie())
    mupdf.fz_close_device(device)
    return copy


def rasterize_page(display_list: pymupdf.DisplayList, size: Size, crop: Crop = FULL_PAGE) -> ByteImage:
    """Return `crop` of a page stretched to `size` (width, height), as uint8 (height, width, 3) RGB."""
    width, height = size
    rectangle = get_crop_rectangle(display_list, crop)
    translation = pymupdf.Matrix(1, 0, 0, 1, -rectangle.x0, -rectangle.y0)
    scaling = pymupdf.Matrix(width / rectangle.width, height / rectangle.height)
    pixmap = display_list.get_pixmap(
        matrix=translation * scaling, clip=rectangle, colorspace=pymupdf.csRGB, alpha=False
    )
    image = np.frombuffer(pixmap.samples_mv, np.uint8).copy().reshape(pixmap.h, pixmap.w, 3)
    # MuPDF rounds the pixmap's bounds outward, so its origin may be negative and its size too large.
    return image[-pixmap.y : height - pixmap.y, -pixmap.x : width - pixmap.x]


def _fill_rectangle(device: mupdf.FzDevice, rectangle: mupdf.FzRect, color: FillColor) -> None:
    """Draw `color` as an image of one pixel, because PyMuPDF's `fz_fill_path` takes only a raw pointer."""
    image = mupdf.fz_new_image_from_pixmap(
        pymupdf.Pixmap(pymupdf.csRGB, 1, 1, bytes(color), False).this, mupdf.FzImage()
    )
    matrix = mupdf.FzMatrix(
        rectangle.x1 - rectangle.x0, 0, 0, rectangle.y1 - rectangle.y0, rectangle.x0, rectangle.y0
    )
    mupdf.fz_fill_image(device, image, matrix, 1, mupdf.FzColorParams())


def _iterate_annotations(page: pymupdf.Page) -> Iterator[mupdf.PdfAnnot]:
    """Yield the annotations of `page` in drawing order. `Page.annots` takes quadratic time."""
    annotation = mupdf.pdf_first_annot(mupdf.pdf_page_from_fz_page(page.this))
    while annotation.m_internal:
        yield annotation
        annotation = mupdf.pdf_next_annot(annotation)
