"""The entry point of the analysis. It selects the method that the options name, and runs it."""

import logging
import tempfile
from collections.abc import Sequence

from compositor.analysis.analyzer import Analyzer, AnalyzerInputs
from compositor.analysis.annotation_selection import select_annotations
from compositor.analysis.baseline.analyzer import BaselineAnalyzer
from compositor.analysis.baseline.correlation import CorrelationPageLabeler
from compositor.analysis.default_analyzer import DefaultAnalyzer
from compositor.analysis.parameters import DEFAULT_ANALYSIS_PARAMETERS, AnalysisParameters
from compositor.analysis.recognition.page_database import PageDatabase
from compositor.analysis.sampling.frame_table import FrameTable
from compositor.analysis.sampling.sample_store import SampleStore
from compositor.analysis.screen_extent import crop_to_screens
from compositor.analysis.timeline.screen_assignment import assign_screens
from compositor.analysis.timeline.static_labeling import LocalPageLabeler, PageLabeler
from compositor.core.output_files import translate_io_errors
from compositor.core.progress import ProgressCallback
from compositor.deck.collection import DeckCollection
from compositor.imaging.geometry import Point
from compositor.media.decode.video_reader import VideoReader
from compositor.options import Options
from compositor.plan.model import Screen

logger = logging.getLogger(__name__)


def find_screens(
    video: VideoReader,
    decks: DeckCollection,
    options: Options,
    hint: Sequence[Point],
    forced_decode_times: Sequence[float],
    progress: ProgressCallback,
    parameters: AnalysisParameters = DEFAULT_ANALYSIS_PARAMETERS,
) -> tuple[list[Screen], FrameTable]:
    """Return the screens that ever show a page of `decks`, and the times of the recording's frames.

    `hint` is empty, one point in a screen, or its four corners, in frame pixels. The keyframe scan does not
    skip the frames around `forced_decode_times`, which are in seconds.
    """
    database = PageDatabase(decks, progress, parameters.recognition)
    analyzer = _create_analyzer(options, forced_decode_times)
    labeler = _create_labeler(options, database, parameters)
    with (
        translate_io_errors([video.path], f"samples to {tempfile.gettempdir()}"),
        tempfile.TemporaryFile() as sample_file,
        video.container_pool.keep_open(),
    ):
        store = SampleStore(sample_file, video.size)
        result = analyzer.find_segments(
            AnalyzerInputs(video, database, store, labeler, hint, parameters, progress)
        )
        screens = assign_screens(result.segments, video.size)
        screens = crop_to_screens(screens, video, database, parameters.screen_extent)
        screens = select_annotations(screens, video, decks, parameters.annotation_selection)
    for number, screen in enumerate(screens, 1):
        slide_count = sum(span.state == "slide" for span in screen.spans)
        logger.info("Screen %d: %d spans, %d in state 'slide'", number, len(screen.spans), slide_count)
    return screens, result.frame_table


def _create_analyzer(options: Options, forced_decode_times: Sequence[float]) -> Analyzer:
    """Return the 2007 baseline if `options.finder` is "paper", or else the default analyzer."""
    if options.finder == "paper":
        return BaselineAnalyzer()
    # The published correlation score assumes that every frame is examined.
    return DefaultAnalyzer(options.skim and options.score != "correlation", forced_decode_times)


def _create_labeler(options: Options, database: PageDatabase, parameters: AnalysisParameters) -> PageLabeler:
    """Return the 2007 labeler if `options.score` is "correlation", or else the per-cell one."""
    if options.score == "correlation":
        return CorrelationPageLabeler(database, parameters.baseline)
    return LocalPageLabeler(database, parameters)
