"""Suggestions for one frame: which pages a screen most likely shows, and where a screen is."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from compositor.analysis.detection.hint_proposals import propose_from_hint
from compositor.analysis.detection.verification import ScreenMatch, align_and_verify, propose_placements
from compositor.analysis.features.luma_pyramid import LumaPyramid
from compositor.analysis.recognition.page_database import (
    MATCHING_SIZE,
    PageDatabase,
    compute_shortlist_descriptor,
)
from compositor.analysis.recognition.page_matcher import match_page
from compositor.analysis.registration.direct_alignment import (
    ALIGNMENT_SIZES,
    align_pages,
    fit_undistorted_placement,
)
from compositor.deck.shown_slides import ShownSlides, convert_to_relative_crop, has_custom_crop
from compositor.imaging.geometry import Placement, Point
from compositor.plan.model import Slide
from compositor.review.edits import ScreenOutline

FINE_ALIGNMENT_SIZES = ALIGNMENT_SIZES[2:]  # A verified match is already aligned at the coarser levels.


class ScreenProposal(Struct, frozen=True):
    """A candidate position for a screen."""

    outline: ScreenOutline
    slide: Slide | None = None  # The slide that was verified within `outline`, if any.


class PageRanking(Struct, frozen=True, rename="camel"):
    """All slides of the decks, ordered by how likely it is that a screen shows them."""

    slide_indices: list[int]  # Into `DeckCollection.slides`, the most likely first.
    inlier_ratio: float | None = None  # Of the first slide, or None if no screen was compared.


def expand_to_indexed_crop(placement: Placement, slide: Slide | None, database: PageDatabase) -> Placement:
    """Return the placement of the uncropped or indexed version of `slide`, given that of `slide` itself.

    `database` has only the crops that its decks index, and a plan may crop a page further. `placement` is
    returned unchanged if `slide` is None or has an indexed crop.
    """
    decks = database.decks
    if not (slide and has_custom_crop(slide, decks)):
        return placement
    indexed_crop = decks.slides[decks.get_index(slide)].crop
    return placement.get_subregion(*convert_to_relative_crop(indexed_crop, slide.crop))


def rank_pages(
    pyramid: LumaPyramid, placement: Placement | None, planned_slide: Slide | None, database: PageDatabase
) -> PageRanking:
    """Rank all slides by their similarity to the screen at `placement` in the frame `pyramid`.

    If `placement` is None, rank them by their distance from `planned_slide` in deck order instead.
    """
    slides = database.decks.slides
    planned_indices = [database.decks.get_index(planned_slide)] if planned_slide else []
    if placement is None:
        center_index = planned_indices[0] if planned_indices else 0
        return PageRanking(sorted(range(len(slides)), key=lambda index: abs(index - center_index)))
    scores = match_page(pyramid, placement, database, extra_pages=planned_indices)
    # The planned corners may be wrong too, so search near them if no page matches.
    if not scores.is_accepted and (match := _find_verified_match(pyramid, placement, database)):
        placement = match.placement
        scores = match.scores
    ratios = scores.log_likelihood_ratios
    scored_indices = sorted(
        (index for index in ratios if ratios[index] > 0), key=lambda index: -ratios[index]
    )
    descriptor = compute_shortlist_descriptor(pyramid.rectify(placement, MATCHING_SIZE)[0])
    correlated_indices = np.argsort(-(database.shortlist_descriptors @ descriptor)).tolist()
    slide_indices = dict.fromkeys([scores.page, *scored_indices, *correlated_indices])
    return PageRanking(list(slide_indices), scores.inlier_ratio)


def propose_screens(
    pyramid: LumaPyramid, hint_points: Sequence[Point], database: PageDatabase, shown_slides: ShownSlides
) -> list[ScreenProposal]:
    """Propose screens for a hint, which is one point inside the screen or its 4 corners, in frame pixels.

    A proposal in which a page was verified comes first, if there is one. The unverified quadrilaterals around
    the hint follow.
    """
    candidates = propose_from_hint(pyramid, hint_points)
    unverified_proposals = [ScreenProposal(ScreenOutline.from_placement(area)) for area in candidates]
    hint_center = np.mean(hint_points, 0, keepdims=True)
    for candidate in candidates:
        match = _find_verified_match(pyramid, candidate, database)
        if match and (np.abs(match.placement.map_frame_to_page(hint_center) - 0.5) < 0.5).all():
            return [_refine_match(pyramid, match, database, shown_slides), *unverified_proposals]
    return unverified_proposals


def _find_verified_match(pyramid: LumaPyramid, area: Placement, database: PageDatabase) -> ScreenMatch | None:
    """Return the first page near `area` that aligns and passes verification, or None."""
    matches = (
        align_and_verify(pyramid, initial_placement, page_index, database)
        for initial_placement, page_index in propose_placements(pyramid, area, database)
    )
    return next((match for match in matches if match and match.scores.is_verified), None)


def _refine_match(
    pyramid: LumaPyramid, match: ScreenMatch, database: PageDatabase, shown_slides: ShownSlides
) -> ScreenProposal:
    """Return `match` as a proposal, aligned at full resolution and without a negligible lens distortion.

    Its slide and outline are cropped by `shown_slides.crop_slide`.
    """
    page_index = match.scores.page
    aligned = align_pages([(pyramid, page_index)], match.placement, database, FINE_ALIGNMENT_SIZES)
    placement = aligned or match.placement
    placement = fit_undistorted_placement(placement) or placement
    indexed_slide = database.decks.slides[page_index]
    slide = shown_slides.crop_slide(indexed_slide) or indexed_slide
    placement = placement.get_subregion(*convert_to_relative_crop(slide.crop, indexed_slide.crop))
    return ScreenProposal(ScreenOutline.from_placement(placement), slide)
