"""Labeling of the samples of static shots, for all screens of a recording.

A sample is a range of frames that one image represents, and its label says which page a screen shows. A
screen is a list of poses, which are the placements at which it was detected, the most used first.
"""

import logging
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from compositor.analysis.parameters import AnalysisParameters
from compositor.analysis.progress_counter import make_progress_counter
from compositor.analysis.recognition.page_database import PageDatabase
from compositor.analysis.recognition.page_matcher import PageMatchScores, match_page
from compositor.analysis.registration.screen_pose import ScreenPose
from compositor.analysis.sampling.sample_store import SampleTable
from compositor.analysis.timeline.page_labeling import PageLabel, ScreenObservation, decode_page_sequence
from compositor.core.progress import ProgressCallback, Stage

logger = logging.getLogger(__name__)

type StaticScreen = Sequence[ScreenPose]
"""The poses of one screen, the most used first."""
type ScreenLabels = Mapping[int, PageLabel]
"""One screen's labels by sample ID, in time order."""


class PageLabeler(Protocol):
    """A method of recognizing pages at known poses. One instance serves one recording."""

    def label_screens(
        self, screens: Sequence[StaticScreen], sample_table: SampleTable, progress: ProgressCallback
    ) -> list[ScreenLabels]:
        """Return the labels of the samples that `list_screen_samples` gives for each of `screens`.

        A later call has the same `screens`, and a table to which samples were added.
        """


def list_screen_samples(screen: StaticScreen, sample_table: SampleTable) -> list[int]:
    """Return, in time order, the IDs of all samples of the shots in which `screen` was detected."""
    samples = sample_table.samples
    shot_indices = {samples[sample_id].shot_index for pose in screen for sample_id in pose.sample_ids}
    sample_ids = [sample_id for sample_id, sample in enumerate(samples) if sample.shot_index in shot_indices]
    return sorted(sample_ids, key=lambda sample_id: samples[sample_id].first_frame)


def find_mirrored_pages(
    labels: ScreenLabels, all_labels: Sequence[ScreenLabels], min_equal_fraction: float
) -> dict[int, int]:
    """Return, by sample ID, the page indices on the other screens that mirror the screen of `labels`.

    `all_labels` has one element for each screen. Two screens mirror each other if their pages are equal in at
    least `min_equal_fraction` of the samples in which both show a page.
    """
    mirrored_pages: dict[int, int] = {}
    for other_labels in all_labels:
        if other_labels is labels:
            continue
        pages = {sample_id: label.page for sample_id, label in other_labels.items() if label.page is not None}
        is_equal = [
            label.page == pages[sample_id]
            for sample_id, label in labels.items()
            if label.page is not None and sample_id in pages
        ]
        if is_equal and np.mean(is_equal) >= min_equal_fraction:
            mirrored_pages |= pages
    return mirrored_pages


class _PoseMatch(NamedTuple):
    pose_index: int
    scores: PageMatchScores


class LocalPageLabeler:
    """The default `PageLabeler`, which decodes per-cell scores. It matches each sample only once."""

    def __init__(self, database: PageDatabase, parameters: AnalysisParameters) -> None:
        self._database = database
        self._parameters = parameters
        # Both are by screen index, and then by sample ID.
        self._matches: dict[int, Mapping[int, _PoseMatch]] = {}
        self._mirrored_pages: list[dict[int, int]] | None = None

    def label_screens(
        self, screens: Sequence[StaticScreen], sample_table: SampleTable, progress: ProgressCallback
    ) -> list[ScreenLabels]:
        """Return each screen's labels by sample ID, matching only the samples that earlier calls did not.

        The first call also finds the screens that mirror each other, which lowers their acceptance threshold.
        """
        ids_by_screen = [list_screen_samples(screen, sample_table) for screen in screens]
        new_count = sum(map(len, ids_by_screen)) - sum(map(len, self._matches.values()))
        report_step = make_progress_counter(progress, Stage.IDENTIFYING_PAGES, new_count)
        for index, (screen, sample_ids) in enumerate(zip(screens, ids_by_screen, strict=True)):
            cached = self._matches.get(index, {})
            self._matches[index] = self._match_samples(screen, sample_ids, sample_table, cached, report_step)

        def decode_screens(mirrored_pages: Sequence[Mapping[int, int]]) -> list[ScreenLabels]:
            return [
                self._decode_screen(screen, self._matches[index], sample_table, mirrored_pages[index])
                for index, screen in enumerate(screens)
            ]

        if self._mirrored_pages is None:
            all_labels = decode_screens([{}] * len(screens))
            min_fraction = self._parameters.labeling.min_same_signal_fraction
            self._mirrored_pages = [
                find_mirrored_pages(labels, all_labels, min_fraction) for labels in all_labels
            ]
            if not any(self._mirrored_pages):
                return all_labels
            logger.info("%d screens show the same signal", sum(map(bool, self._mirrored_pages)))
        return decode_screens(self._mirrored_pages)

    def _match_samples(
        self,
        screen: StaticScreen,
        sample_ids: Sequence[int],
        sample_table: SampleTable,
        cached_matches: Mapping[int, _PoseMatch],
        report_step: Callable[[], None],
    ) -> dict[int, _PoseMatch]:
        """Return the best pose and its scores by sample ID, calling `report_step` for each uncached sample.

        A sample is matched at the current pose, at its shot's most used poses, and at those that were
        detected just before and after it.
        """
        parameters = self._parameters.labeling
        samples = sample_table.samples
        detections = []  # (frame index, pose index)
        poses_by_shot: dict[int, set[int]] = defaultdict(set)
        for pose_index, pose in enumerate(screen):
            for sample_id in pose.sample_ids:
                detections.append((samples[sample_id].first_frame, pose_index))
                poses_by_shot[samples[sample_id].shot_index].add(pose_index)
        detections.sort()

        matches = {}
        current_index = 0
        last_page = 0
        for sample_id in sample_ids:
            if cached := cached_matches.get(sample_id):
                matches[sample_id] = cached
                current_index = cached.pose_index
                last_page = cached.scores.page
                continue
            sample = samples[sample_id]
            shot_pose_indices = sorted(poses_by_shot[sample.shot_index])
            if current_index not in shot_pose_indices:
                current_index = shot_pose_indices[0]
            position = bisect_left(detections, (sample.first_frame, 0))
            adjacent_detections = detections[max(0, position - 1) : position + 1]
            candidate_indices = {
                current_index,
                *shot_pose_indices[: parameters.frequent_pose_count],
                *(index for _, index in adjacent_detections if index in shot_pose_indices),
            }
            pyramid = sample_table.load_image(sample_id)
            extra_pages = range(last_page - 1, last_page + 2)
            scores_by_pose = {
                index: match_page(
                    pyramid, screen[index].placement, self._database, extra_pages, screen[index].is_displaced
                )
                for index in sorted(candidate_indices)
            }
            preferred_indices = shot_pose_indices[0], current_index
            weighted_scores = {
                index: scores.best_score
                * (parameters.pose_switch_score_ratio if index in preferred_indices else 1)
                for index, scores in scores_by_pose.items()
                if scores.is_accepted
            }
            if weighted_scores:
                current_index = max(weighted_scores, key=weighted_scores.__getitem__)
                last_page = scores_by_pose[current_index].page
            matches[sample_id] = _PoseMatch(current_index, scores_by_pose[current_index])
            report_step()
        return matches

    def _decode_screen(
        self,
        screen: StaticScreen,
        matches: Mapping[int, _PoseMatch],
        sample_table: SampleTable,
        mirrored_pages: Mapping[int, int],
    ) -> ScreenLabels:
        """Decode one screen's `matches`, which are in time order. Both mappings are by sample ID.

        `mirrored_pages` is from `find_mirrored_pages`. Such a page is accepted at a lower inlier ratio.
        """
        observations = []
        for sample_id, (pose_index, scores) in matches.items():
            sample = sample_table.samples[sample_id]
            pose = screen[pose_index]
            is_corroborated = mirrored_pages.get(sample_id) == scores.page and not scores.has_other_heading
            abrupt_cell_count = sample.count_cut_cells(pose.placement)
            observations.append(
                ScreenObservation(pose, scores, abrupt_cell_count, sample.follows_gap, is_corroborated)
            )
        labels = decode_page_sequence(observations, len(self._database), self._parameters)
        return dict(zip(matches, labels, strict=True))
