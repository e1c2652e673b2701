"""The protocol that the default method and the 2007 baseline implement, and what they share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from compositor.analysis.detection.hint_proposals import propose_from_hint
from compositor.analysis.parameters import AnalysisParameters
from compositor.analysis.recognition.page_database import PageDatabase
from compositor.analysis.sampling.frame_table import FrameTable
from compositor.analysis.sampling.sample_store import SampleStore, SampleTable
from compositor.analysis.timeline.span_builder import Segment
from compositor.analysis.timeline.static_labeling import PageLabeler
from compositor.core.progress import ProgressCallback
from compositor.imaging.geometry import Placement, Point
from compositor.media.decode.video_reader import VideoReader


@dataclass(frozen=True)
class AnalyzerInputs:
    video: VideoReader
    database: PageDatabase
    store: SampleStore  # Empty.
    labeler: PageLabeler
    hint: Sequence[Point]  # No points, one point in a screen, or its four corners.
    parameters: AnalysisParameters
    progress: ProgressCallback


@dataclass(frozen=True)
class AnalyzerResult:
    segments: list[Segment]
    frame_table: FrameTable


class Analyzer(Protocol):
    """A method of locating screens, and of finding the spans that they show."""

    def find_segments(self, inputs: AnalyzerInputs) -> AnalyzerResult:
        """Decode `inputs.video`, and return its frame times and its segments.

        A segment is a list of contiguous spans of one screen. Sampled images are written to `inputs.store`.
        """


def collect_hint_areas(
    inputs: AnalyzerInputs, sample_table: SampleTable, display_area: Placement | None
) -> list[Placement]:
    """Return the candidate screen areas from the user's hint, followed by `display_area` unless it is None.

    The hint is applied to a few evenly spaced samples. `display_area` is from `BaselineScreenFinder`.
    """
    parameters = inputs.parameters.hint_proposals
    areas = []
    if inputs.hint:
        sample_count = len(sample_table.samples)
        for sample_id in range(0, sample_count, 1 + sample_count // parameters.sample_count):
            proposals = propose_from_hint(sample_table.load_image(sample_id), inputs.hint, inputs.parameters)
            areas += proposals[: parameters.proposals_per_sample]
    return [*areas, display_area] if display_area else areas
