"""The crops and annotations with which screens showed a deck, and their transfer to its other pages."""

import math
from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from compositor.deck.collection import DeckCollection
from compositor.deck.parameters import DEFAULT_PAGE_LAYOUT_PARAMETERS, PageLayoutParameters
from compositor.plan.model import FULL_PAGE, Crop, Screen, Slide


class ShownSlides:
    """The slides that `screens` show.

    A slide has a custom crop if `decks` does not index that crop, as when a notes page was cropped to the lit
    screen. That is the only evidence that the deck's other pages have notes too.
    """

    def __init__(
        self,
        screens: Sequence[Screen],
        decks: DeckCollection,
        parameters: PageLayoutParameters = DEFAULT_PAGE_LAYOUT_PARAMETERS,
    ) -> None:
        self._decks = decks
        self._parameters = parameters
        seconds_by_slide: dict[Slide, float] = defaultdict(float)
        for span in (span for screen in screens for span in screen.spans):
            if span.visible_slide:
                seconds_by_slide[span.visible_slide] += span.end - span.start
        # In order of preference: those with a custom crop, and then the longest shown.
        self._slides = sorted(
            seconds_by_slide, key=lambda slide: (not has_custom_crop(slide, decks), -seconds_by_slide[slide])
        )
        self._layout_examples = [
            slide for slide in self._slides if has_custom_crop(slide, decks) and not self._cuts_text(slide)
        ]

    def find_shown_slide(self, slide: Slide) -> Slide | None:
        """Return the preferred crop and annotations with which `slide` was shown, or None if it was not."""
        return next((shown for shown in self._slides if self._is_same_slide(slide, shown)), None)

    def crop_slide(self, slide: Slide) -> Slide | None:
        """Return `slide` as it was shown, or else with the custom crop of a similar page, if there is one.

        Return None if it was not shown and that crop cuts its text, as on a page that has only notes.
        """
        shown_slide = self.find_shown_slide(slide)
        slide = shown_slide or slide
        if has_custom_crop(slide, self._decks):
            return slide
        for example in self._layout_examples:
            if (cropped_slide := transfer_crop(example, slide, self._decks)) != slide:
                return shown_slide if self._cuts_text(cropped_slide) else cropped_slide
        return slide

    def list_presented_slides(self) -> list[Slide]:
        """Return the slides of `DeckCollection.list_presented_slides`, with `crop_slide` applied."""
        decks = self._decks
        slides = (self.crop_slide(decks.slides[index]) for index in decks.list_presented_slides(self._slides))
        return [slide for slide in slides if slide]

    def crop_inferred_spans(self, screen: Screen) -> Screen:
        """Return `screen` with `crop_slide` applied to each inferred slide, unless it returns None."""
        return Screen(
            tuple(
                replace(span, slide=self.crop_slide(slide) or slide)
                if (slide := span.get_inferred_slide(include_unconfirmed=True))
                else span
                for span in screen.spans
            )
        )

    def _is_same_slide(self, slide: Slide, shown_slide: Slide) -> bool:
        """Return whether `shown_slide` is `slide`, apart from annotations and an inexact or missing crop."""
        decks = self._decks
        if (slide.deck, slide.page) != (shown_slide.deck, shown_slide.page):
            return False
        if slide.crop == FULL_PAGE and has_custom_crop(shown_slide, decks):
            return True
        left, top, right, bottom = shown_slide.crop
        center_x, center_y = (left + right) / 2, (top + bottom) / 2
        has_same_index = decks.get_index(slide) == decks.get_index(shown_slide)
        return has_same_index and _contains_box(slide.crop, (center_x, center_y, center_x, center_y), 0)

    def _cuts_text(self, slide: Slide) -> bool:
        """Return whether a line of text is partly inside and partly outside the crop of `slide`."""
        tolerance = self._parameters.box_tolerance_fraction
        left, top, right, bottom = slide.crop
        return any(
            min(line.box[2], right) - max(line.box[0], left) > tolerance
            and min(line.box[3], bottom) - max(line.box[1], top) > tolerance
            and not _contains_box(slide.crop, line.box, tolerance)
            for line in self._decks.extract_text_lines(Slide(slide.deck, slide.page))
        )


def has_custom_crop(slide: Slide, decks: DeckCollection) -> bool:
    """Return whether `slide` is cropped otherwise than any slide that `decks` indexes on its page."""
    indices = decks.list_slides_on_page(decks.get_index(slide))
    return all(slide.crop != decks.slides[index].crop for index in indices)


def transfer_crop(source: Slide, slide: Slide, decks: DeckCollection) -> Slide:
    """Return `slide` with the part and custom crop of `source`, or unchanged if they do not apply.

    They apply to a page of the same deck and aspect ratio, if `slide` is uncropped or has the indexed crop of
    `source`. `ShownSlides` defines a custom crop.
    """
    aspect_ratios = (decks.get_aspect_ratio(Slide(item.deck, item.page)) for item in (source, slide))
    if (
        source.deck == slide.deck
        and has_custom_crop(source, decks)
        and slide.crop in (FULL_PAGE, decks.slides[decks.get_index(source)].crop)
        and math.isclose(*aspect_ratios, rel_tol=DEFAULT_PAGE_LAYOUT_PARAMETERS.aspect_tolerance_fraction)
    ):
        return replace(slide, part=source.part, crop=source.crop)
    return slide


def convert_to_relative_crop(crop: Crop, reference: Crop) -> Crop:
    """Return `crop` in coordinates in which `reference`, on the same page, is the unit square."""
    left, top, right, bottom = reference
    width, height = right - left, bottom - top
    return (
        (crop[0] - left) / width,
        (crop[1] - top) / height,
        (crop[2] - left) / width,
        (crop[3] - top) / height,
    )


def _contains_box(outer: Crop, inner: Crop, tolerance: float) -> bool:
    """Return whether `inner` extends at most `tolerance`, a fraction of the page, beyond `outer`."""
    margins = inner[0] - outer[0], inner[1] - outer[1], outer[2] - inner[2], outer[3] - inner[3]
    return min(margins) >= -tolerance
