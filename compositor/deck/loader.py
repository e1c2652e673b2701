"""Opening and validating one deck: a PDF, a presentation, or a directory of images."""

import io
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache, partial
from pathlib import Path

import pymupdf
from PIL import Image, ImageOps

from compositor.core.errors import InputError
from compositor.core.input_files import list_images, require_file
from compositor.deck import libreoffice
from compositor.deck.mupdf_lock import lock_mupdf
from compositor.deck.titles import read_outline_titles

PILLOW_IMAGE_SUFFIXES = (".webp", ".avif")  # MuPDF cannot decode these.
POINTS_PER_INCH = 72
MAX_PAGE_SIDE_POINTS = 14_400  # The implementation limit in the PDF standard.
MAX_IMAGE_MEGAPIXELS = 150
EOF_MARKER_SEARCH_BYTES = 4096
IMAGE_CACHE_SIZE = 2
MUPDF_ERRORS = (RuntimeError, IndexError, pymupdf.mupdf.FzErrorBase)
PILLOW_ERRORS = (OSError, SyntaxError, ValueError, Image.DecompressionBombError)


@dataclass(frozen=True)
class Deck:
    """One open deck. Page numbers start at 1.

    Attributes:
        load_page: Returns the page with a given number, or raises InputError. Call it under `lock_mupdf`.
        outline: The titles of the PDF's bookmarks, by page number.
        list_hidden_pages: Returns the numbers of the pages that a slide show skips. It may take seconds.
    """

    path: Path
    page_count: int
    load_page: Callable[[int], pymupdf.Page]
    outline: dict[int, str] = field(default_factory=dict)
    list_hidden_pages: Callable[[], frozenset[int]] = frozenset

    @lock_mupdf()
    def require_readable_pages(self) -> None:
        """Raise InputError if any page is damaged or too large. `open_deck` does not load the pages."""
        for page_number in range(1, self.page_count + 1):
            self.load_page(page_number)


def open_deck(path: Path) -> Deck:
    """Open the PDF, presentation or image directory at `path`.

    Raises:
        InputError: The deck is missing, damaged, encrypted, empty or of an unsupported type.
    """
    if path.is_dir():
        return _open_image_directory(path)
    require_file(path)
    if path.suffix.lower() not in libreoffice.PRESENTATION_SUFFIXES:
        return _open_pdf(path, None)
    # The conversion can take minutes, so it runs before the lock is acquired.
    deck = _open_pdf(path, libreoffice.convert_to_pdf(path))
    return replace(deck, list_hidden_pages=cache(partial(libreoffice.list_hidden_slides, path)))


@lock_mupdf()
def _open_pdf(path: Path, converted_pdf: bytes | None) -> Deck:
    """Open `converted_pdf`, which was made from the file at `path`, or if it is None, that file."""
    try:
        document = pymupdf.open(path) if converted_pdf is None else pymupdf.open(stream=converted_pdf)
    except RuntimeError as error:
        raise InputError(f"{path} is damaged or is not a PDF: export the deck as a PDF") from error
    if not document.is_pdf:
        raise InputError(f"{path} is not a PDF: give a PDF, a presentation or a directory of images")
    if document.needs_pass:
        raise InputError(f"{path} needs a password: save a copy without one")
    # MuPDF repairs many harmless errors, but would render the missing pages of a truncated file as blank.
    if document.is_repaired and converted_pdf is None and not _has_eof_marker(path):
        raise InputError(f"{path} is cut off before the end of the PDF: copy or export it again")
    if not len(document):
        raise InputError(f"{path} has no readable pages: export the deck again")
    return Deck(path, len(document), partial(_load_pdf_page, document, path), read_outline_titles(document))


def _load_pdf_page(document: pymupdf.Document, path: Path, page_number: int) -> pymupdf.Page:
    """Return page `page_number`, from 1. If it is damaged or too large, an InputError names `path`."""
    try:
        page = document[page_number - 1]
        _require_size_limits(page, f"page {page_number} of {path}")
    except MUPDF_ERRORS as error:
        raise InputError(f"page {page_number} of {path} is damaged: export the deck again") from error
    return page


def _open_image_directory(directory: Path) -> Deck:
    """Return a deck with one page for each image in `directory`. Images are converted on demand."""
    image_paths = list_images(directory)
    convert_image = lru_cache(IMAGE_CACHE_SIZE)(_convert_image_to_pdf)
    return Deck(
        directory, len(image_paths), lambda page_number: convert_image(image_paths[page_number - 1])[0]
    )


def _convert_image_to_pdf(image_path: Path) -> pymupdf.Document:
    """Return the image as a one-page PDF. Raise InputError if it is unreadable or too large."""
    try:
        if image_path.suffix.lower() in PILLOW_IMAGE_SUFFIXES:
            image_document = pymupdf.open(stream=_convert_image_to_png(image_path), filetype="png")
        else:
            image_document = pymupdf.open(image_path)
        document = pymupdf.open(stream=image_document.convert_to_pdf())
        _require_size_limits(document[0], str(image_path))
    except (*MUPDF_ERRORS, *PILLOW_ERRORS) as error:
        raise InputError(f"cannot read the image {image_path}: save it again as PNG or JPEG") from error
    return document


def _convert_image_to_png(image_path: Path) -> bytes:
    """Return the upright image at `image_path` as an uncompressed PNG, with its color profile."""
    buffer = io.BytesIO()
    with Image.open(image_path) as image:
        ImageOps.exif_transpose(image).save(buffer, "PNG", compress_level=0)
    return buffer.getvalue()


def _has_eof_marker(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - EOF_MARKER_SEARCH_BYTES))
        return b"%%EOF" in file.read()


def _require_size_limits(page: pymupdf.Page, page_name: str) -> None:
    """Raise an InputError that names `page_name` if `page` or one of its images is too large."""
    if max(page.rect.width, page.rect.height) > MAX_PAGE_SIDE_POINTS:
        raise InputError(
            f"{page_name} has a side of over {MAX_PAGE_SIDE_POINTS // POINTS_PER_INCH} inches: "
            "export it at a normal slide size"
        )
    for _, _, width, height, *_ in page.get_images():
        if width * height > MAX_IMAGE_MEGAPIXELS * 10**6:
            raise InputError(
                f"{page_name} has a {width}x{height} image, over the limit of {MAX_IMAGE_MEGAPIXELS} "
                "megapixels: reduce its resolution"
            )
