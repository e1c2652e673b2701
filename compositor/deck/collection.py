"""The decks of one talk, as a single indexed list of all slides that a screen can show."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from pathlib import Path

import pymupdf

from compositor.core.errors import InputError
from compositor.deck.annotations import find_concealing_annotations
from compositor.deck.loader import Deck, open_deck
from compositor.deck.mupdf_lock import lock_mupdf
from compositor.deck.page_layout import HALF_PAGE_CROPS, PageLayout, find_page_layouts
from compositor.deck.parameters import (
    DEFAULT_HEADING_PARAMETERS,
    DEFAULT_PAGE_LAYOUT_PARAMETERS,
    HeadingParameters,
    PageLayoutParameters,
)
from compositor.deck.rasterizer import (
    FillColor,
    build_display_list,
    get_crop_rectangle,
    list_markup_annotations,
    rasterize_page,
)
from compositor.deck.shown_text import ShownText
from compositor.deck.text import TextLine, extract_text_lines, find_word_boxes
from compositor.deck.titles import find_heading_lines, select_title
from compositor.imaging.geometry import Size
from compositor.numeric.arrays import ByteImage
from compositor.plan.model import FULL_PAGE, Crop, Slide

MAX_PAGE_COUNT = 2000
MIN_RASTER_SIDE_PIXELS = 16
# MuPDF caches images at about their rasterized size, up to 256 MB. Flushing the cache limits that memory,
# but also evicts fonts and color profiles, so it is not done after every page.
CACHE_FLUSH_INTERVAL_PIXELS = 16_000_000


class DeckCollection:
    """All slides of one or more decks. Every method may be called from any thread.

    A slide is either a full page or a crop of one, as on a handout or a notes page. Slide indices start
    at 0 and run deck by deck: first the deck's full pages, then its cropped slides. A plan may also have
    slides with other crops or annotations, which have no index of their own.

    Attributes:
        page_counts: The number of pages of each deck.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        load_deck: Callable[[Path], Deck] = open_deck,
        layout_parameters: PageLayoutParameters = DEFAULT_PAGE_LAYOUT_PARAMETERS,
        heading_parameters: HeadingParameters = DEFAULT_HEADING_PARAMETERS,
    ) -> None:
        """Open the decks at `paths` with `load_deck`, which may return decks that are already open.

        Raises:
            InputError: `paths` is empty, a deck is unreadable, or the total exceeds `MAX_PAGE_COUNT`.
        """
        if not paths:
            raise InputError("no deck was given: name at least one PDF after the video")
        self._decks = [load_deck(path) for path in paths]
        self.page_counts = [deck.page_count for deck in self._decks]
        if (page_count := sum(self.page_counts)) > MAX_PAGE_COUNT:
            subject = f"{paths[0]} has" if len(paths) == 1 else f"{paths[0]} and the other decks have"
            raise InputError(
                f"{subject} {page_count} pages, over the limit of {MAX_PAGE_COUNT}: "
                "export only the slides of this talk"
            )
        self._layout_parameters = layout_parameters
        self._heading_parameters = heading_parameters
        self._pixels_since_flush = 0
        self._aspect_ratios: dict[Slide, float] = {}
        self._text_lines: dict[Slide, list[TextLine]] = {}
        self._concealing_annotations: dict[tuple[int, int], dict[int, FillColor]] = {}

    @cached_property
    def slides(self) -> list[Slide]:
        """All slides, in index order."""
        slides = []
        for deck_number, deck in enumerate(self._decks, 1):
            slides += [Slide(deck_number, page_number) for page_number in range(1, deck.page_count + 1)]
            cropped_slides = [
                Slide(deck_number, page_number, part_number, crop)
                for page_number, layout in sorted(self._layouts_by_deck[deck_number - 1].items())
                for part_number, crop in enumerate(layout.crops, 1)
            ]
            # On double pages, one half is the slide and the other its notes. Grouping by half keeps
            # consecutive slides at consecutive indices.
            slides += sorted(
                cropped_slides, key=lambda slide: slide.part if slide.crop in HALF_PAGE_CROPS else 0
            )
        return slides

    def __len__(self) -> int:
        return len(self.slides)

    def has_page(self, slide: Slide) -> bool:
        """Return whether the deck and page numbers of `slide` exist."""
        return (slide.deck, slide.page) in self._indices_by_page

    def get_index(self, slide: Slide) -> int:
        """Return the index of the slide with the page and part of `slide`, or else of its full page.

        The page must exist: see `has_page`.
        """
        page_indices = self._indices_by_page[slide.deck, slide.page]
        return next(
            (index for index in page_indices if self.slides[index].part == slide.part), page_indices[0]
        )

    def list_slides_on_page(self, index: int) -> list[int]:
        """Return the indices of all slides on the same page as slide `index`, the full page first."""
        slide = self.slides[index]
        return self._indices_by_page[slide.deck, slide.page]

    def is_on_handout_page(self, index: int) -> bool:
        """Return whether slide `index` is one of several that are printed on one page."""
        slide = self.slides[index]
        if not slide.part or slide.crop in HALF_PAGE_CROPS:
            return False
        _, *cropped_indices = self.list_slides_on_page(index)
        return len(cropped_indices) > 1

    def get_aspect_ratio(self, slide: int | Slide) -> float:
        """Return the width divided by the height of `slide`, which may be given by its index."""
        slide = self._resolve_slide(slide)
        if slide not in self._aspect_ratios:
            with lock_mupdf():
                rectangle = get_crop_rectangle(self._load_page(slide), slide.crop)
                self._aspect_ratios[slide] = rectangle.width / rectangle.height
        return self._aspect_ratios[slide]

    def get_raster_size(self, slide: int | Slide, long_side_pixels: int) -> Size:
        """Return the (width, height) that has the aspect ratio of `slide` and the given longer side."""
        aspect_ratio = self.get_aspect_ratio(slide)
        width = round(long_side_pixels * min(1, aspect_ratio))
        height = round(long_side_pixels / max(1, aspect_ratio))
        return max(MIN_RASTER_SIDE_PIXELS, width), max(MIN_RASTER_SIDE_PIXELS, height)

    @lock_mupdf()
    def rasterize(self, slide: int | Slide, size: Size) -> ByteImage:
        """Return `slide` stretched to `size` (width, height), as uint8 (height, width, 3) RGB."""
        slide = self._resolve_slide(slide)
        pixel_count = size[0] * size[1]
        self._pixels_since_flush += pixel_count
        if self._pixels_since_flush > CACHE_FLUSH_INTERVAL_PIXELS:
            self._pixels_since_flush = pixel_count
            pymupdf.TOOLS.store_shrink(100)
        return rasterize_page(self._build_display_list(slide), size, slide.crop)

    @lock_mupdf()
    def find_word_boxes(self, slide: Slide) -> list[Crop]:
        """Return the bounding box of each word of `slide`, as fractions of the slide's size."""
        return find_word_boxes(self._build_display_list(slide), slide.crop)

    @lock_mupdf()
    def extract_text_lines(self, slide: int | Slide) -> list[TextLine]:
        """Return the text that the PDF embeds for `slide` and that leaves visible ink, from top to bottom."""
        slide = self._resolve_slide(slide)
        if slide not in self._text_lines:
            self._text_lines[slide] = extract_text_lines(self._build_display_list(slide), slide.crop)
        return self._text_lines[slide]

    @lock_mupdf()
    def has_images(self, slide: int | Slide) -> bool:
        """Return whether the page of `slide` embeds a raster image."""
        return bool(self._load_page(self._resolve_slide(slide)).get_images())

    @lock_mupdf()
    def list_annotations(self, slide: Slide) -> list[int]:
        """Return the numbers, from 1, of the markup annotations on the page of `slide`."""
        return list(list_markup_annotations(self._load_page(slide)))

    @lock_mupdf()
    def get_drawn_annotations(self, slide: Slide) -> tuple[int, ...]:
        """Return the numbers of the markup annotations that `rasterize` draws on `slide`.

        These are `slide.annotations`, or if that is None, the annotations that conceal part of its page.
        """
        if slide.annotations is not None:
            return slide.annotations
        return tuple(self._find_concealing_annotations(slide))

    @lock_mupdf()
    def get_filled_annotations(self, slide: Slide) -> dict[int, FillColor]:
        """Return, by number, the color of each annotation that conceals content and that no screen showed.

        `rasterize` draws a box of that color instead of an annotation that may display a comment.
        """
        if slide.annotations is not None and not slide.filled_annotations:
            return {}
        return {
            number: color
            for number, color in self._find_concealing_annotations(slide).items()
            if slide.annotations is None or number in slide.filled_annotations
        }

    @lock_mupdf()
    def get_page_label(self, index: int) -> str:
        """Return the PDF page label of slide `index`, or "" if it has none or is on a handout page."""
        return "" if self.is_on_handout_page(index) else self._load_page(self.slides[index]).get_label()

    def find_heading(self, index: int) -> str:
        """Return the heading of slide `index`, or "" if it has no words."""
        lines = self.extract_text_lines(index)
        heading_lines = find_heading_lines(
            lines, self.get_aspect_ratio(index), False, self._heading_parameters
        )
        return " ".join(line.text for line in heading_lines)

    def get_title(self, slide: int | Slide, was_shown: bool = True) -> str:
        """Return the title of `slide` from all its text, without checking which words a screen showed.

        A PDF bookmark takes precedence over the heading if the slide's text contains it, except on a handout.
        The title is "Slide <number>" if the slide has neither, or if its page may contain speaker's notes and
        `was_shown` is false. The number counts the slides of a handout, and otherwise the pages.
        """
        slide = self._resolve_slide(slide)
        if not was_shown and self.may_contain_notes(slide):
            return self.format_numbered_title(slide)
        title = self.find_title(slide, ShownText(self.extract_text_lines(slide), is_compared=False))
        return title or self.format_numbered_title(slide)

    def find_title(self, slide: Slide, text: ShownText) -> str | None:
        """Return the PDF bookmark of `slide` if `text` contains it, and otherwise the heading in `text`.

        Return None if there is neither, or if the screen had other words in the heading.
        """
        heading_lines = find_heading_lines(
            text.lines, self.get_aspect_ratio(slide), text.is_compared, self._heading_parameters
        )
        if any(line in text.changed_lines for line in heading_lines):
            return None
        is_handout = self.is_on_handout_page(self.get_index(slide))
        outline_title = None if is_handout else self._decks[slide.deck - 1].outline.get(slide.page)
        return select_title(heading_lines, text.unchanged_lines, outline_title)

    def format_numbered_title(self, slide: Slide) -> str:
        """Return "Slide <number>", which counts the slides of a handout, and otherwise the pages."""
        index = self.get_index(slide)
        if not self.is_on_handout_page(index):
            return f"Slide {slide.page}"
        preceding_count = sum(other.deck == slide.deck and other.part > 0 for other in self.slides[:index])
        return f"Slide {preceding_count + 1}"

    def list_presented_slides(self, shown_slides: Collection[Slide] = ()) -> list[int]:
        """Return slide indices that cover each page once, in presentation order.

        A page contributes its crops of the kinds that occur in `shown_slides` for its deck. If there are
        none, it contributes all its crops. It contributes the full page if it has no crops, or if it is
        unknown which half contains the speaker's notes. Hidden slides and pages with only notes are omitted,
        unless they occur in `shown_slides`.
        """
        shown_pages = {(slide.deck, slide.page) for slide in shown_slides}
        shown_kinds = {(slide.deck, _get_crop_kind(slide)) for slide in shown_slides}
        indices = []
        for (deck_number, page_number), (full_page_index, *cropped_indices) in self._indices_by_page.items():
            is_shown = (deck_number, page_number) in shown_pages
            if not is_shown and self._is_excluded_from_show(self.slides[full_page_index]):
                continue
            shown_indices = [
                index
                for index in cropped_indices
                if (deck_number, _get_crop_kind(self.slides[index])) in shown_kinds
            ]
            default_indices = [] if self.may_contain_notes(full_page_index) else cropped_indices
            indices += shown_indices or default_indices or [full_page_index]
        return indices

    def may_contain_notes(self, slide: int | Slide) -> bool:
        """Return whether `slide` is an uncropped page whose layout may include the speaker's notes.

        That is a double or portrait page on which the slide was not located, or a page that only continues
        the notes.
        """
        slide = self._resolve_slide(slide)
        return slide.crop == FULL_PAGE and self._layouts_by_deck[slide.deck - 1][slide.page].is_ambiguous

    def require_no_notes(self, slides: Iterable[int | Slide]) -> None:
        """Raise InputError if publishing `slides` could disclose the speaker's notes.

        Only an uncropped page whose layout may include notes raises. A cropped slide never does.
        """
        for slide in map(self._resolve_slide, slides):
            if self.may_contain_notes(slide):
                raise InputError(
                    f"page {slide.page} of {self._decks[slide.deck - 1].path} is not in the shape of a "
                    "slide, and may contain the speaker's notes: export the slides without notes"
                )

    @cached_property
    def _layouts_by_deck(self) -> list[dict[int, PageLayout]]:
        """For each deck, the layout of each page by its number."""
        return [find_page_layouts(deck, self._layout_parameters) for deck in self._decks]

    @cached_property
    def _indices_by_page(self) -> dict[tuple[int, int], list[int]]:
        """Slide indices by (deck number, page number)."""
        indices = defaultdict(list)
        for index, slide in enumerate(self.slides):
            indices[slide.deck, slide.page].append(index)
        return dict(indices)

    def _resolve_slide(self, slide: int | Slide) -> Slide:
        return slide if isinstance(slide, Slide) else self.slides[slide]

    def _is_excluded_from_show(self, slide: Slide) -> bool:
        """Return whether the page of `slide` is a hidden slide, or only continues the speaker's notes."""
        has_slide = self._layouts_by_deck[slide.deck - 1][slide.page].has_slide
        return not has_slide or slide.page in self._decks[slide.deck - 1].list_hidden_pages()

    def _build_display_list(self, slide: Slide) -> pymupdf.DisplayList:
        """Return the drawing commands of the full page of `slide`, with the slide's annotations."""
        return build_display_list(
            self._load_page(slide), self.get_drawn_annotations(slide), self.get_filled_annotations(slide)
        )

    def _find_concealing_annotations(self, slide: Slide) -> dict[int, FillColor]:
        """Return the cached result of `find_concealing_annotations` for the page of `slide`."""
        key = slide.deck, slide.page
        if key not in self._concealing_annotations:
            self._concealing_annotations[key] = find_concealing_annotations(self._load_page(slide))
        return self._concealing_annotations[key]

    def _load_page(self, slide: Slide) -> pymupdf.Page:
        return self._decks[slide.deck - 1].load_page(slide.page)


def _get_crop_kind(slide: Slide) -> Crop | bool:
    """Return a key that is equal for the slides that have the same role on their pages.

    It is the crop for half of a double page, True for any other part of a page, and False for a full page.
    """
    return slide.crop if slide.crop in HALF_PAGE_CROPS else slide.part > 0
