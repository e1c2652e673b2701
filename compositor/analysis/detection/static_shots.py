"""Detection of every placement at which a page appears in the samples of static shots."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from compositor.analysis.detection.detector import ScreenDetector
from compositor.analysis.detection.verification import ScreenMatch
from compositor.analysis.parameters.detection import DetectionParameters
from compositor.analysis.sampling.frame_table import FrameTable
from compositor.analysis.sampling.sample_store import SampleTable
from compositor.core.progress import ProgressCallback, Stage


@dataclass(frozen=True, eq=False)
class Detection:
    """A page that was matched in one sample. Detections compare by identity."""

    sample_id: int
    match: ScreenMatch


def detect_in_static_shots(
    sample_table: SampleTable,
    frame_table: FrameTable,
    detector: ScreenDetector,
    parameters: DetectionParameters,
    on_changed_gap: Callable[[int], None],
    progress: ProgressCallback,
) -> list[Detection]:
    """Return a detection for each new page or placement, and for each screen at the start of a shot.

    `on_changed_gap` receives the ID of each sample that follows a gap across which the pages differ. A gap is
    a run of frames that the keyframe scan skipped. `detector` keeps the placements that it finds.
    """
    detections: list[Detection] = []
    last_detection_time = -math.inf
    previous_shot_index = None
    previous_pages: set[int] = set()
    is_stable = False
    for sample_id, sample in enumerate(sample_table.samples):
        time = frame_table.times[sample.first_frame]
        starts_shot = sample.shot_index != previous_shot_index
        if starts_shot:
            detector.record_cut(time)
        known_matches = detector.known_matches
        if (
            starts_shot
            or not is_stable
            or sample.follows_gap
            or time - last_detection_time >= parameters.static_interval_seconds
            or any(sample.count_cut_cells(known.placement) for known in known_matches)
        ):
            result = detector.detect_screens(sample_table.load_image(sample_id), time)
            detections += [
                Detection(sample_id, match) for match in result.matches if match not in known_matches
            ]
            pages = {match.scores.page for match in result.matches}
            if sample.follows_gap and not starts_shot and pages != previous_pages:
                on_changed_gap(sample_id)
            last_detection_time = time
            previous_pages = pages
            is_stable = result.is_stable
        previous_shot_index = sample.shot_index
        progress(Stage.DETECTING_SCREENS, (sample_id + 1) / len(sample_table.samples))
    return detections
