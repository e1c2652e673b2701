"""The stages of Gizonzac, Pitié and Kokaram (2007): one static shot, with screens that are not refined."""

from compositor.analysis.analyzer import AnalyzerInputs, AnalyzerResult, collect_hint_areas
from compositor.analysis.baseline.screen_finder import BaselineScreenFinder
from compositor.analysis.registration.screen_pose import ScreenPose
from compositor.analysis.sampling.scanner import ScanResult, scan_video
from compositor.analysis.sampling.shot_detection import Shot
from compositor.analysis.timeline.span_builder import SpanBuilder


class BaselineAnalyzer:
    """An `Analyzer` whose screens are the published finder's display area, and the areas of a hint."""

    def find_segments(self, inputs: AnalyzerInputs) -> AnalyzerResult:
        """Decode every frame, take each candidate area as a fixed screen, and return the spans of each."""
        screen_finder = BaselineScreenFinder(inputs.video.size, inputs.parameters.baseline)
        scan: ScanResult[None] = scan_video(
            inputs.video, inputs.store, inputs.parameters, inputs.progress, on_frame=screen_finder.add_frame
        )
        areas = collect_hint_areas(inputs, scan.sample_table, screen_finder.find_display_area())
        # All samples have shot index 0, so a pose with any one sample applies to them all.
        screens = [[ScreenPose(area, sample_ids=(0,))] for area in areas]
        shots = [Shot(range(scan.frame_table.frame_count))]
        labels_by_screen = inputs.labeler.label_screens(screens, scan.sample_table, inputs.progress)
        span_builder = SpanBuilder(inputs.video, scan.frame_table, inputs.database, inputs.parameters)
        segments = span_builder.build_static_segments(labels_by_screen, scan.sample_table, shots)
        return AnalyzerResult(segments, scan.frame_table)
