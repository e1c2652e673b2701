"""Detection of pages in single frames: first at the known placements, and then in the full frame.

Times are seconds of video. An area is a quadrilateral that may contain a screen, and a known placement is one
at which a page matched in an earlier frame. `SearchBudget` limits the searches that fail.
"""

import logging
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from compositor.analysis.detection.brightness_proposals import propose_bright_areas
from compositor.analysis.detection.keypoint_proposals import KeypointProposer
from compositor.analysis.detection.search_budget import SearchBudget
from compositor.analysis.detection.verification import (
    ScreenMatch,
    align_and_verify,
    find_reflowed_page,
    is_plausible_screen,
    propose_placements,
)
from compositor.analysis.features.band_pass import normalize_contrast, to_unit_vector
from compositor.analysis.features.luma_pyramid import LumaPyramid
from compositor.analysis.parameters import AnalysisParameters
from compositor.analysis.recognition.page_database import SEARCH_SIZE, PageDatabase
from compositor.analysis.recognition.page_matcher import match_page
from compositor.imaging.geometry import (
    UNIT_SQUARE,
    Placement,
    apply_homography,
    compute_cell_centers,
    compute_corner_distance,
    compute_overlap_fraction,
)
from compositor.numeric.arrays import Matrix, Vector

logger = logging.getLogger(__name__)

MEAN_LUMA_STRIDE_PIXELS = 8
# An area's descriptor excludes its border, and the pixels this far from the center of a matched page.
DESCRIPTOR_BORDER_PIXELS = 3
MATCHED_RADIUS_WIDTHS = 0.6


@dataclass(frozen=True)
class DetectionResult:
    """The pages in one frame."""

    matches: list[ScreenMatch]  # One that has not changed is the same object as in `known_matches`.
    is_stable: bool  # Whether the known placements showed at least one page, and only unchanged pages.


@dataclass(frozen=True)
class _KnownScreens:
    """The placements at which pages were last matched."""

    matches: tuple[ScreenMatch, ...] = ()  # The most recent first.
    # Those from an earlier view, which must be aligned again when they next show a page.
    stale_matches: tuple[ScreenMatch, ...] = ()
    has_camera_moved: bool = False  # Since the last frame.


class ScreenDetector:
    """Finds the pages in a sequence of frames. `hint_areas` are searched after each frame's proposals."""

    def __init__(
        self,
        database: PageDatabase,
        keypoint_proposer: KeypointProposer,
        parameters: AnalysisParameters,
        hint_areas: Sequence[Placement] = (),
        *,
        is_camera_moving: bool = False,
    ) -> None:
        self._database = database
        self._keypoint_proposer = keypoint_proposer
        self._parameters = parameters
        self._hint_areas = hint_areas
        self._budget = SearchBudget(parameters.search_budget, is_camera_moving=is_camera_moving)
        self._failed_descriptors: deque[Vector] = deque(maxlen=parameters.detection.max_failed_area_count)
        self._known = _KnownScreens()

    @property
    def known_matches(self) -> Sequence[ScreenMatch]:
        """The latest match at each known placement, the most recent first."""
        return self._known.matches

    def copy_for_moving_shot(self) -> ScreenDetector:
        """Return a detector that starts from these known placements, with a new budget and no failures."""
        detector = ScreenDetector(
            self._database, self._keypoint_proposer, self._parameters, self._hint_areas, is_camera_moving=True
        )
        detector._known = self._known
        return detector

    def record_cut(self, time: float) -> None:
        """Record a camera cut at `time`: add search tokens, and mark the known placements for realignment."""
        self._budget.record_cut(time)
        self._known = replace(self._known, has_camera_moved=True)

    def apply_camera_motion(self, homography: Matrix) -> None:
        """Move the known placements by the (3, 3) camera motion since the last frame.

        `homography` is in frame pixels. A placement that becomes implausible for a screen is dropped.
        """
        matches = []
        for match in self._known.matches:
            placement = replace(
                match.placement, corners=apply_homography(homography, match.placement.corners)
            )
            if is_plausible_screen(placement, self._parameters.verification):
                matches.append(ScreenMatch(placement, match.scores))
        self._known = replace(self._known, matches=tuple(matches), has_camera_moved=True)

    def detect_screens(
        self,
        pyramid: LumaPyramid,
        time: float,
        tracked_matches: Sequence[ScreenMatch] = (),
        has_screen: bool = False,
    ) -> DetectionResult:
        """Return `tracked_matches`, followed by the other pages in the frame at `time`.

        `tracked_matches` are the screens that the caller already tracks, whose areas are not searched.
        `has_screen` says that a screen is known to be visible, even if it shows no page. The matches become
        the known placements for the next call.
        """
        matches = list(tracked_matches)
        for known in self._known.matches:
            if self._is_unoccupied(known.placement, matches) and (
                match := self._redetect_screen(pyramid, known)
            ):
                matches.append(match)
        is_stable = bool(matches) and all(match in self._known.matches for match in matches)
        interval_seconds = self._parameters.detection.full_search_interval_seconds
        if not is_stable or self._budget.get_seconds_since_refill(time) > interval_seconds:
            self._budget.refill(time, is_screen_visible=bool(matches) or has_screen)
            matches += self._search_full_frame(pyramid, time, matches, allow_overdraft=not has_screen)
        self._update_known_screens(matches)
        return DetectionResult(matches, is_stable)

    def _update_known_screens(self, matches: list[ScreenMatch]) -> None:
        """Put `matches` first among the known screens, replacing those at the same placement."""
        max_distance = self._parameters.registration.same_placement_distance_widths
        unmatched = [
            previous
            for previous in self._known.matches
            if all(
                compute_corner_distance(match.placement, previous.placement) > max_distance
                for match in matches
            )
        ]
        self._known = _KnownScreens(
            matches=(*matches, *unmatched)[: self._parameters.detection.max_known_count],
            stale_matches=tuple(filter(self._is_stale, unmatched)),
        )

    def _is_stale(self, match: ScreenMatch) -> bool:
        """Return whether the camera has moved or cut since `match` was last aligned."""
        return self._known.has_camera_moved or match in self._known.stale_matches

    def _redetect_screen(self, pyramid: LumaPyramid, known: ScreenMatch) -> ScreenMatch | None:
        """Return the page at or near the placement of `known`: `known` itself if nothing has changed.

        Return None if no page matches there.
        """
        parameters = self._parameters
        page = known.scores.page
        scores = match_page(pyramid, known.placement, self._database, extra_pages=(page, page + 1))
        if (
            scores.is_accepted
            and scores.page == page
            and not self._is_stale(known)
            and scores.best_score > parameters.detection.min_unchanged_score_ratio * known.scores.best_score
        ):
            return known
        if scores.inlier_ratio > parameters.verification.min_coarse_inlier_ratio / 2:
            match = align_and_verify(pyramid, known.placement, scores.page, self._database, parameters)
            if match and match.scores.is_verified and match.scores.best_score > scores.best_score:
                return match
        if scores.is_accepted:
            return ScreenMatch(known.placement, scores)
        return find_reflowed_page(pyramid, known.placement, self._database, parameters.verification)

    def _search_full_frame(
        self,
        pyramid: LumaPyramid,
        time: float,
        existing_matches: Sequence[ScreenMatch],
        allow_overdraft: bool,
    ) -> list[ScreenMatch]:
        """Return the new matches outside `existing_matches`, consuming a token for each area that has none.

        Areas that resemble a recently failed one are skipped. With `allow_overdraft`, a started search
        continues after the tokens run out, and with no token a reduced search still runs every
        `fallback_interval_seconds`.
        """
        if not self._budget.try_start_search(time, allow_overdraft):
            logger.debug("Search at %.2f s skipped: the budget is exhausted", time)
            return []
        is_fallback = not self._budget.has_token
        full_frame = Placement(UNIT_SQUARE * pyramid.frame_size, pyramid.frame_size)
        areas = [*self._propose_areas(pyramid), full_frame]
        if is_fallback:
            areas = areas[: self._parameters.search_budget.fallback_area_count]
        matches = list(existing_matches)
        keypoint_areas: list[Placement] = []
        for area in areas:
            if not (self._budget.has_token or allow_overdraft):
                break
            if not (area is full_frame or self._is_unoccupied(area, matches)):
                continue
            descriptor = _compute_area_descriptor(pyramid, area, matches)
            min_correlation = self._parameters.detection.failed_area_correlation
            if any(descriptor @ failed > min_correlation for failed in self._failed_descriptors):
                continue
            use_keypoints = not is_fallback and (
                area is full_frame or self._needs_keypoints(pyramid, area, keypoint_areas)
            )
            if use_keypoints:
                keypoint_areas.append(area)
            match = self._search_area(pyramid, area, matches, use_keypoints)
            logger.debug(
                "Search at %.2f s in %s, use_keypoints=%s: page index %s",
                time,
                area.corners.round().tolist(),
                use_keypoints,
                match and match.scores.page,
            )
            if match:
                matches.append(match)
                continue
            self._failed_descriptors.append(descriptor)
            if not is_fallback:
                self._budget.record_failure()
        return matches[len(existing_matches) :]

    def _propose_areas(self, pyramid: LumaPyramid) -> list[Placement]:
        """Return the bright areas, followed by the known placements and hints that differ from them."""
        parameters = self._parameters.brightness_proposals
        areas = propose_bright_areas(pyramid, parameters)
        for candidate in [*(known.placement for known in self._known.matches), *self._hint_areas]:
            if all(
                compute_corner_distance(candidate, area) > parameters.duplicate_distance_widths
                for area in areas
            ):
                areas.append(candidate)
        return areas

    def _needs_keypoints(
        self, pyramid: LumaPyramid, area: Placement, searched_areas: Sequence[Placement]
    ) -> bool:
        """Return whether `area` is brighter than the frame's mean, and far from all `searched_areas`.

        Keypoints are expensive, and the search of the full frame extracts those of a dark screen.
        """
        frame_luma = pyramid.luma[::MEAN_LUMA_STRIDE_PIXELS, ::MEAN_LUMA_STRIDE_PIXELS].mean()
        min_distance = self._parameters.detection.similar_area_distance_widths
        return bool(pyramid.rectify(area, SEARCH_SIZE)[0].mean() > frame_luma) and all(
            compute_corner_distance(area, other) > min_distance for other in searched_areas
        )

    def _search_area(
        self,
        pyramid: LumaPyramid,
        area: Placement,
        existing_matches: Sequence[ScreenMatch],
        use_keypoints: bool,
    ) -> ScreenMatch | None:
        """Return the best verified match from the proposals in `area` that is outside `existing_matches`.

        Return None if there is none. `use_keypoints` adds SIFT proposals to those from correlation.
        """

        def generate_proposals() -> Iterator[tuple[Placement, int]]:
            if self._is_unoccupied(area, existing_matches):
                yield from propose_placements(pyramid, area, self._database, self._parameters.verification)
            if use_keypoints:
                occupied_areas = [match.placement for match in existing_matches]
                yield from self._keypoint_proposer.propose_placements(pyramid, area, occupied_areas)

        candidates = []
        for start, page in generate_proposals():
            if not self._is_unoccupied(start, existing_matches):
                continue
            match = align_and_verify(pyramid, start, page, self._database, self._parameters)
            if match and match.scores.is_verified and self._is_unoccupied(match.placement, existing_matches):
                candidates.append(match)
                if match.scores.inlier_ratio > self._parameters.recognition.conclusive_inlier_ratio:
                    break
        return max(candidates, key=lambda match: match.scores.best_score, default=None)

    def _is_unoccupied(self, area: Placement, matches: Sequence[ScreenMatch]) -> bool:
        """Return whether `area` overlaps each of `matches` by less than `max_overlap_fraction`."""
        max_overlap = self._parameters.detection.max_overlap_fraction
        return all(
            compute_overlap_fraction(area.corners, match.placement.corners) < max_overlap for match in matches
        )


def _compute_area_descriptor(pyramid: LumaPyramid, area: Placement, matches: Sequence[ScreenMatch]) -> Vector:
    """Return a unit vector for the content of `area`, excluding the pages of `matches`.

    Its dot product with an earlier descriptor tells whether the same content was already searched.
    """
    interior = (slice(DESCRIPTOR_BORDER_PIXELS, -DESCRIPTOR_BORDER_PIXELS),) * 2
    detail = normalize_contrast(pyramid.rectify(area, SEARCH_SIZE)[0][interior])
    centers = compute_cell_centers(SEARCH_SIZE[::-1])[interior]
    for match in matches:
        page_points = match.placement.map_frame_to_page(area.map_page_to_frame(centers))
        detail[(np.abs(page_points - 0.5) < MATCHED_RADIUS_WIDTHS).all(-1)] = 0
    return to_unit_vector(detail)
