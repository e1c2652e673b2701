"""Page recognition by global correlation and Viterbi decoding: section 3 of Gizonzac et al. (2007)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from compositor.analysis.features.band_pass import to_unit_vector
from compositor.analysis.parameters.baseline import BaselineParameters
from compositor.analysis.progress_counter import make_progress_counter
from compositor.analysis.recognition.page_database import MATCHING_SIZE, PageDatabase
from compositor.analysis.registration.screen_pose import ScreenPose
from compositor.analysis.sampling.sample_store import SampleTable
from compositor.analysis.timeline.page_labeling import NO_PAGE_REASON, PageLabel
from compositor.analysis.timeline.static_labeling import ScreenLabels, StaticScreen, list_screen_samples
from compositor.core.progress import ProgressCallback, Stage
from compositor.numeric.arrays import Array, Vector
from compositor.numeric.hmm import BASELINE_TRANSITION_COSTS, decode_viterbi


@dataclass(frozen=True)
class CorrelationPageLabeler:
    """A `PageLabeler` that correlates the entire screen, at its most used pose, with every page."""

    database: PageDatabase
    parameters: BaselineParameters

    def label_screens(
        self, screens: Sequence[StaticScreen], sample_table: SampleTable, progress: ProgressCallback
    ) -> list[ScreenLabels]:
        """Return each screen's page labels by sample ID, decoded independently of the other screens."""
        ids_by_screen = [list_screen_samples(screen, sample_table) for screen in screens]
        report_step = make_progress_counter(progress, Stage.IDENTIFYING_PAGES, sum(map(len, ids_by_screen)))
        return [
            self._label_samples(screen[0], sample_ids, sample_table, report_step)
            for screen, sample_ids in zip(screens, ids_by_screen, strict=True)
        ]

    def _label_samples(
        self,
        pose: ScreenPose,
        sample_ids: list[int],
        sample_table: SampleTable,
        report_step: Callable[[], None],
    ) -> ScreenLabels:
        """Merge consecutive similar samples into observations, and decode the page of each observation.

        All `sample_ids` are rectified at `pose`. `report_step` is called once for each.
        """
        page_descriptors = np.array([self._compute_descriptor(luma) for luma in self.database.lumas])
        min_change = self.parameters.min_observation_change_fraction * 255
        scores: list[Vector] = []  # For each observation, the correlation of every page.
        observation_indices = []
        previous_screen = None
        for sample_id in sample_ids:
            screen = sample_table.load_image(sample_id).rectify(pose.placement, MATCHING_SIZE)[0]
            correlations = page_descriptors @ self._compute_descriptor(screen)  # Equation 6.
            if previous_screen is None or np.abs(screen - previous_screen).mean() > min_change:
                scores.append(correlations)
            scores[-1] = np.maximum(scores[-1], correlations)  # Equation 7.
            observation_indices.append(len(scores) - 1)
            previous_screen = screen
            report_step()
        # Equation 8.
        states = decode_viterbi(1 - np.array(scores), np.ones(len(scores)), BASELINE_TRANSITION_COSTS)
        labels = [
            PageLabel(state, pose, float(np.clip(correlations[state], 0, 1)))
            if state < len(page_descriptors)
            else PageLabel(None, pose, 1.0, NO_PAGE_REASON)
            for state, correlations in zip(states.tolist(), scores, strict=True)
        ]
        return {
            sample_id: replace(
                labels[index],
                abrupt_cell_count=sample_table.samples[sample_id].count_cut_cells(pose.placement),
            )
            for sample_id, index in zip(sample_ids, observation_indices, strict=True)
        }

    def _compute_descriptor(self, luma: Array) -> Vector:
        """Return the zero-mean unit vector of an (h, w) image, scaled down to the correlation size."""
        size = self.parameters.correlation_size_pixels
        small_luma = cv2.resize(luma.astype(np.float32), size, interpolation=cv2.INTER_AREA)
        return to_unit_vector(small_luma - small_luma.mean())
