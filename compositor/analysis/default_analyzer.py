"""The default method: scan, detect and cluster screens in static shots, and track them in moving shots."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass
from itertools import islice, pairwise

from compositor.analysis.analyzer import AnalyzerInputs, AnalyzerResult, collect_hint_areas
from compositor.analysis.baseline.screen_finder import BaselineScreenFinder
from compositor.analysis.detection.clustering import cluster_detections
from compositor.analysis.detection.detector import ScreenDetector
from compositor.analysis.detection.keypoint_proposals import KeypointProposer
from compositor.analysis.detection.static_shots import detect_in_static_shots
from compositor.analysis.progress_counter import make_progress_counter
from compositor.analysis.sampling.gap_resampling import GapResampler
from compositor.analysis.sampling.sample_store import SampleTable
from compositor.analysis.sampling.scanner import ScanResult, scan_video
from compositor.analysis.timeline.color_labeling import ColorLabeler
from compositor.analysis.timeline.span_builder import SpanBuilder
from compositor.analysis.timeline.static_labeling import ScreenLabels
from compositor.analysis.tracking.track import TrackResult
from compositor.analysis.tracking.tracker import track_screens
from compositor.core.concurrency import get_cpu_count, open_thread_pool, prefetch
from compositor.core.progress import Stage
from compositor.media.frame import Frame


@dataclass(frozen=True)
class DefaultAnalyzer:
    """An `Analyzer` for any number of screens, with a static or a moving camera."""

    use_keyframe_scan: bool
    forced_decode_times: Sequence[float]  # Seconds, around which the keyframe scan decodes every frame.

    def find_segments(self, inputs: AnalyzerInputs) -> AnalyzerResult:
        """Scan the video, label its static shots, track its moving ones, and split spans by color variant.

        Background threads extract the pages' SIFT features and decode the gaps of the keyframe scan.
        """
        parameters = inputs.parameters
        decoder_count = min(max(1, get_cpu_count() - 1), parameters.sampling.max_decoder_count)
        with open_thread_pool(1) as feature_executor, open_thread_pool(decoder_count) as gap_executor:
            proposer = KeypointProposer(inputs.database, parameters.keypoint_proposals, feature_executor)
            screen_finder = BaselineScreenFinder(inputs.video.size, parameters.baseline)
            scan = self._scan_video(inputs, proposer, screen_finder)
            hint_areas = collect_hint_areas(inputs, scan.sample_table, screen_finder.find_display_area())
            detector = ScreenDetector(inputs.database, proposer, parameters, hint_areas)
            static_result = _analyze_static_shots(inputs, scan, detector, gap_executor)
            tracks = [*scan.tracks, *_track_remaining_shots(inputs, scan, detector)]
            span_builder = SpanBuilder(inputs.video, scan.frame_table, inputs.database, parameters)
            tracked_segments = [span_builder.build_tracked_segment(track) for track in tracks]
        color_labeler = ColorLabeler(inputs.video, inputs.database, parameters.color_variants)
        segments = list(map(color_labeler.label_segment, [*static_result.segments, *tracked_segments]))
        return AnalyzerResult(segments, static_result.frame_table)

    def _scan_video(
        self, inputs: AnalyzerInputs, proposer: KeypointProposer, screen_finder: BaselineScreenFinder
    ) -> ScanResult[TrackResult]:
        """Scan the video and pass its frames to `screen_finder`. Without a hint, track long moves too."""

        def track_shot(first_frame_index: int, frames: Iterator[Frame]) -> Iterator[TrackResult]:
            detector = ScreenDetector(inputs.database, proposer, inputs.parameters, is_camera_moving=True)
            return track_screens(
                first_frame_index, frames, inputs.video.size, detector, inputs.database, inputs.parameters
            )

        return scan_video(
            inputs.video,
            inputs.store,
            inputs.parameters,
            inputs.progress,
            on_frame=screen_finder.add_frame,
            track_shot=None if inputs.hint else track_shot,  # A hint's areas are known only after the scan.
            use_keyframe_scan=self.use_keyframe_scan,
            forced_decode_times=self.forced_decode_times,
        )


def _analyze_static_shots(
    inputs: AnalyzerInputs, scan: ScanResult[TrackResult], detector: ScreenDetector, gap_executor: Executor
) -> AnalyzerResult:
    """Return the segments of the static shots, by detecting, clustering and labeling their screens.

    A gap is a run of frames that the keyframe scan skipped. Those across which a page changes are decoded,
    some in advance on `gap_executor`, and are no longer listed as skipped in the result's frame table.
    """
    parameters = inputs.parameters
    sample_table = scan.sample_table.clip_to_shots(
        {index: shot.frames for index, shot in enumerate(scan.shots) if not shot.is_moving}
    )
    resampler = GapResampler(inputs.video, scan.frame_table, sample_table, gap_executor, parameters.sampling)
    detections = detect_in_static_shots(
        sample_table,
        scan.frame_table,
        detector,
        parameters.detection,
        resampler.prefetch_gap,
        inputs.progress,
    )
    screens = cluster_detections(detections, sample_table, inputs.database, parameters)
    labels_by_screen = inputs.labeler.label_screens(screens, sample_table, inputs.progress)
    gap_ids = _find_changed_gaps(labels_by_screen, sample_table)
    sample_table, frame_table = resampler.resample_gaps(gap_ids, inputs.progress)
    if gap_ids:
        labels_by_screen = inputs.labeler.label_screens(screens, sample_table, inputs.progress)
    span_builder = SpanBuilder(inputs.video, frame_table, inputs.database, parameters)
    return AnalyzerResult(
        span_builder.build_static_segments(labels_by_screen, sample_table, scan.shots), frame_table
    )


def _find_changed_gaps(labels_by_screen: Sequence[ScreenLabels], sample_table: SampleTable) -> list[int]:
    """Return the sorted IDs of the gaps across which some screen's page differs.

    A gap is a run of frames that the keyframe scan skipped. Its ID is that of the sample after it.
    """
    gap_ids = {
        sample_id
        for labels in labels_by_screen
        for previous_id, sample_id in pairwise(labels)
        if sample_table.samples[sample_id].follows_gap
        and sample_id == previous_id + 1
        and labels[previous_id].page != labels[sample_id].page
    }
    return sorted(gap_ids)


def _track_remaining_shots(
    inputs: AnalyzerInputs, scan: ScanResult[TrackResult], detector: ScreenDetector
) -> Iterator[TrackResult]:
    """Decode and track the moving shots that the scan did not, starting from the screens `detector` knows."""
    video = inputs.video
    moves = [shot.frames for shot in scan.shots if shot.is_moving and not shot.is_tracked]
    report_step = make_progress_counter(inputs.progress, Stage.TRACKING, sum(map(len, moves)))

    def report_frame(frame: Frame) -> Frame:
        report_step()
        return frame

    for move in moves:
        start_time = scan.frame_table.times[move.start]
        with closing(prefetch(video.read_frames(start_time), video.queue_depth)) as decoded_frames:
            frames = map(report_frame, islice(decoded_frames, len(move)))
            yield from track_screens(
                move.start,
                frames,
                video.size,
                detector.copy_for_moving_shot(),
                inputs.database,
                inputs.parameters,
            )
