"""Clustering of a recording's detections into screens, each with as few exact poses as possible.

A detection is a page matched at some placement in one sampled frame. A pose is one placement that several
detections share, and a screen has several poses if the camera or the page content shifted.
"""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from compositor.analysis.detection.brightness_proposals import measure_outline_contrast
from compositor.analysis.detection.static_shots import Detection
from compositor.analysis.parameters import AnalysisParameters
from compositor.analysis.recognition.page_database import MATCHING_SIZE, PageDatabase
from compositor.analysis.recognition.page_matcher import match_page
from compositor.analysis.registration.direct_alignment import (
    ALIGNMENT_SIZES,
    align_pages,
    fit_undistorted_placement,
)
from compositor.analysis.registration.screen_pose import ScreenPose
from compositor.analysis.sampling.sample_store import SampleTable
from compositor.imaging.geometry import Placement, compute_corner_distance, compute_overlap_fraction

logger = logging.getLogger(__name__)

FINE_SIZES = ALIGNMENT_SIZES[2:]


def cluster_detections(
    detections: list[Detection],
    sample_table: SampleTable,
    database: PageDatabase,
    parameters: AnalysisParameters,
) -> list[list[ScreenPose]]:
    """Return the screens from left to right, each as a list of poses with the most used first."""
    fitter = _PoseFitter(sample_table, database, parameters)
    poses = []
    remaining = sorted(detections, key=lambda detection: -detection.match.scores.best_score)
    while remaining:
        placement, members = fitter.fit_largest_cluster(remaining)
        poses.append(ScreenPose(placement, tuple(detection.sample_id for detection in members)))
        remaining = [detection for detection in remaining if detection not in members]
    screens = _group_overlapping_poses(poses, parameters.clustering.min_same_screen_overlap)
    logger.info("%d detections give %d screens with %d poses", len(detections), len(screens), len(poses))
    return [
        [replace(pose, is_displaced=fitter.is_displaced(pose, screen)) for pose in screen]
        for screen in screens
    ]


def _group_overlapping_poses(poses: list[ScreenPose], min_overlap: float) -> list[list[ScreenPose]]:
    """Group `poses` into screens, sorted from left to right, each with its most detected pose first.

    A pose joins the screen whose first pose it overlaps most, if `compute_overlap_fraction` exceeds
    `min_overlap`. Otherwise, it starts a screen.
    """
    screens: list[list[ScreenPose]] = []
    for pose in sorted(poses, key=lambda pose: -len(pose.sample_ids)):
        overlaps = [
            compute_overlap_fraction(screen[0].placement.corners, pose.placement.corners)
            for screen in screens
        ]
        if max(overlaps, default=0) > min_overlap:
            screens[int(np.argmax(overlaps))].append(pose)
        else:
            screens.append([pose])
    return sorted(screens, key=lambda screen: screen[0].placement.corners[:, 0].mean())


@dataclass(frozen=True)
class _PoseFitter:
    """Fits and compares placements on the images of the samples."""

    sample_table: SampleTable
    database: PageDatabase
    parameters: AnalysisParameters

    def fit_largest_cluster(self, detections: list[Detection]) -> tuple[Placement, list[Detection]]:
        """Return the placement fitted to the largest consistent subset of `detections`, and its members.

        `detections` are sorted by descending score. The members are those whose inliers the fitted placement
        maps to nearly the same frame positions, followed by the nearby ones whose page scores about as well
        at that placement. If none is consistent with the fit, the subset's best detection and its placement
        are used instead, so there is always a member.
        """
        parameters = self.parameters.clustering
        seeds = [detection.match.placement for detection in detections[: parameters.seed_count]]
        clusters = [
            (seed, self._select_consistent(seed, detections, parameters.seed_tolerance_ratio))
            for seed in seeds
        ]
        seed, cluster = max(clusters, key=lambda pair: len(pair[1]))
        placement = self._fit_placement(self._select_start(seed, cluster, detections), cluster)
        members = self._select_consistent(placement, detections)
        if not members:
            placement = cluster[0].match.placement
            members = cluster[:1]
        shot_indices = self._get_shot_indices(detection.sample_id for detection in members)
        explained = [
            detection
            for detection in detections
            if detection not in members and self._explains_detection(placement, shot_indices, detection)
        ]
        if explained:
            members += explained
            placement = self._fit_placement(placement, members)
        logger.debug(
            "Placement %s, lens %.3f: %d detections, %d of them by score",
            placement.corners.round(1).tolist(),
            placement.lens,
            len(members),
            len(explained),
        )
        return placement, members

    def is_displaced(self, pose: ScreenPose, screen: list[ScreenPose]) -> bool:
        """Return whether `pose` fits shifted page content, and not the physical outline of the screen.

        That is the case if, in the first sample of `pose`, a nearby frequent pose of `screen` has a higher
        outline contrast. `screen` lists all poses of the screen, the most used first.
        """
        parameters = self.parameters.clustering
        shot_indices = self._get_shot_indices(pose.sample_ids)
        alternatives = [
            other.placement
            for other in screen[: parameters.reference_pose_count]
            if compute_corner_distance(other.placement, pose.placement) < parameters.max_reflow_widths
            and (
                shot_indices & self._get_shot_indices(other.sample_ids)
                or abs(other.placement.mean_size[0] / pose.placement.mean_size[0] - 1)
                < parameters.same_width_tolerance
            )
        ]
        pyramid = self.sample_table.load_image(pose.sample_ids[0])
        contrast, *other_contrasts = (
            measure_outline_contrast(pyramid, placement, self.parameters.brightness_proposals)
            for placement in (pose.placement, *alternatives)
        )
        return any(contrast < parameters.displaced_contrast_ratio * other for other in other_contrasts)

    def _select_consistent(
        self, placement: Placement, detections: list[Detection], tolerance_ratio: float = 1.0
    ) -> list[Detection]:
        """Return the `detections` whose inliers `placement` maps to nearly the same frame positions.

        `tolerance_ratio` multiplies the limit on the RMS offset, `max_rms_offset_pixels`.
        """
        parameters = self.parameters.clustering

        def is_consistent(detection: Detection) -> bool:
            detected = detection.match.placement
            max_corner_offset = parameters.max_corner_offset_frame_widths * detected.frame_size[0]
            if np.abs(detected.corners - placement.corners).min() > max_corner_offset:
                return False
            points = detection.match.scores.inlier_points
            offsets = placement.map_page_to_frame(points) - detected.map_page_to_frame(points)
            rms_offset = float(np.sqrt((offsets**2).sum(-1).mean()))
            pixel_scale = max(1.0, detected.mean_size[0] / MATCHING_SIZE[0])
            return rms_offset < tolerance_ratio * parameters.max_rms_offset_pixels * pixel_scale

        return list(filter(is_consistent, detections))

    def _select_start(
        self, seed: Placement, cluster: list[Detection], detections: list[Detection]
    ) -> Placement:
        """Return the start for fitting `cluster`: `seed`, or a nearby placement at which it scores higher.

        The candidates are the `detections` outside `cluster`. A fit can converge to the screen's border, and
        the detections that follow it inherit that error.
        """
        parameters = self.parameters.clustering
        candidates = [
            detection.match.placement
            for detection in detections
            if detection not in cluster
            and compute_corner_distance(seed, detection.match.placement) < parameters.max_reflow_widths
        ]
        if not candidates:
            return seed
        test_detections = cluster[: parameters.start_detection_count]
        return max(
            [seed, *candidates[: parameters.start_candidate_count]],
            key=lambda start: sum(self._score_detection(start, detection) for detection in test_detections),
        )

    def _explains_detection(self, placement: Placement, shot_indices: set[int], detection: Detection) -> bool:
        """Return whether `placement` is near that of `detection`, and gives its page a similar score.

        `shot_indices` are the shots in which `placement` was fitted. Both limits are stricter for a detection
        from another shot.
        """
        parameters = self.parameters.clustering
        if self.sample_table.samples[detection.sample_id].shot_index in shot_indices:
            max_distance = parameters.max_reflow_widths
            min_ratio = parameters.min_score_ratio_in_shot
        else:
            max_distance = self.parameters.registration.same_placement_distance_widths
            min_ratio = parameters.min_score_ratio_between_shots
        if compute_corner_distance(placement, detection.match.placement) > max_distance:
            return False
        score = self._score_detection(placement, detection)
        detected_score = detection.match.scores.best_score
        logger.debug(
            "Sample %d: score %.0f at the cluster's placement, %.0f at the detected one",
            detection.sample_id,
            score,
            detected_score,
        )
        return score > min_ratio * detected_score

    def _score_detection(self, placement: Placement, detection: Detection) -> float:
        """Return the log-likelihood ratio of the detected page when its sample is matched at `placement`."""
        page = detection.match.scores.page
        pyramid = self.sample_table.load_image(detection.sample_id)
        return match_page(pyramid, placement, self.database, (page,)).log_likelihood_ratios[page]

    def _fit_placement(self, start: Placement, cluster: list[Detection]) -> Placement:
        """Return the placement aligned jointly to the first detections of `cluster`, distinct pages first.

        The fit begins at `start`, which is kept if it diverges. Negligible lens distortion is set to 0.
        """
        first_by_page = {detection.match.scores.page: detection for detection in reversed(cluster)}
        ordered = sorted(
            cluster, key=lambda detection: first_by_page[detection.match.scores.page] is not detection
        )
        observations = [
            (self.sample_table.load_image(detection.sample_id), detection.match.scores.page)
            for detection in ordered[: self.parameters.clustering.max_fit_detection_count]
        ]
        registration = self.parameters.registration
        placement = align_pages(observations, start, self.database, FINE_SIZES, registration) or start
        if undistorted := fit_undistorted_placement(placement, registration):
            refined = align_pages(
                observations, undistorted, self.database, FINE_SIZES, registration, fit_lens=False
            )
            return refined or undistorted
        return placement

    def _get_shot_indices(self, sample_ids: Iterable[int]) -> set[int]:
        return {self.sample_table.samples[sample_id].shot_index for sample_id in sample_ids}
