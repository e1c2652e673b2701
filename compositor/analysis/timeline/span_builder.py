"""Conversion of one label for each sample to frame-accurate spans.

A sample is a range of frames that one image represents, and its label is its page and pose. A run is
consecutive samples with the same page and pose, or with no page. A segment is the contiguous spans of one
screen. `frames` and `span_start` are frame indices in the recording.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

import cv2
import numpy as np

from compositor.analysis.features.band_pass import compute_cell_means
from compositor.analysis.parameters import AnalysisParameters
from compositor.analysis.recognition.page_database import PageDatabase
from compositor.analysis.sampling.frame_table import FrameTable
from compositor.analysis.sampling.sample_store import FrameSample, SampleTable
from compositor.analysis.sampling.shot_detection import Shot
from compositor.analysis.timeline.page_labeling import PageLabel, ScreenObservation, decode_page_sequence
from compositor.analysis.timeline.static_labeling import ScreenLabels
from compositor.analysis.timeline.transitions import Transition, locate_transition
from compositor.analysis.tracking.track import TrackResult
from compositor.imaging.filters import compute_local_range
from compositor.media.decode.video_reader import VideoReader
from compositor.plan.model import Span

CONFIDENCE_DECIMALS = 2
TRANSITION_REASON = "the picture is changing"
DISPLACED_REASON = "the page's content is at another position on the screen than in the deck"

type Segment = list[Span]
"""The contiguous spans of one screen, in consecutive static shots or in one track."""


class LabeledSample(NamedTuple):
    sample: FrameSample
    label: PageLabel


type _Run = list[LabeledSample]
"""Consecutive samples with the same page at the same pose, or with no page."""


@dataclass(frozen=True)
class SpanBuilder:
    """Builds segments, and decodes frames of `video` where a transition is not exact from the samples."""

    video: VideoReader
    frame_table: FrameTable
    database: PageDatabase
    parameters: AnalysisParameters

    def build_static_segments(
        self, labels_by_screen: Sequence[ScreenLabels], sample_table: SampleTable, shots: Sequence[Shot]
    ) -> list[Segment]:
        """Return a segment for each screen and each sequence of consecutive shots in which it has labels."""
        segments = []
        for labels in labels_by_screen:
            labeled = [
                LabeledSample(sample_table.samples[sample_id], label) for sample_id, label in labels.items()
            ]
            for group in _group_consecutive_shots(labeled):
                first_shot = shots[group[0].sample.shot_index]
                last_shot = shots[group[-1].sample.shot_index]
                segments.append(
                    self._build_segment(group, range(first_shot.frames.start, last_shot.frames.stop))
                )
        return segments

    def build_tracked_segment(self, track: TrackResult) -> Segment:
        """Decode the page sequence of `track`, and return its spans."""
        # A track samples the rectified screen, so all the cells of a cut are on the screen.
        observations = [
            ScreenObservation(
                track.pose, scores, 0 if sample.cut_mask is None else int(sample.cut_mask.sum())
            )
            for sample, scores in zip(track.samples, track.scores, strict=True)
        ]
        labels = decode_page_sequence(observations, len(self.database), self.parameters)
        return self._build_segment(list(map(LabeledSample, track.samples, labels, strict=True)), track.frames)

    def locate_run_transition(self, run: _Run, next_run: _Run, span_start: int) -> Transition:
        """Return the transition from `run`, whose span starts at frame `span_start`, to `next_run`.

        The frames around the change are decoded, unless the samples show an exact cut.
        """
        parameters = self.parameters.transitions
        times = self.frame_table.times
        old_sample, old_label = run[-1]
        new_sample, new_label = next_run[0]
        if self._is_exact_cut(run, next_run):
            return Transition(new_sample.first_frame, new_sample.first_frame)
        # Either sample may have been taken in the middle of a fade.
        earliest = bisect_left(times, times[old_sample.last_frame] - parameters.fade_margin_seconds)
        latest = bisect_left(times, times[new_sample.first_frame] + parameters.fade_margin_seconds)
        next_run_middle = (new_sample.first_frame + next_run[-1].sample.last_frame) // 2
        first_frame = max(span_start, min(old_sample.last_frame, earliest))
        last_frame = max(first_frame + 1, min(latest, next_run_middle))

        # Only page content measures a transition's progress: between two pages, the content that differs.
        lumas = [
            self.database.lumas[label.page] for label in (old_label, new_label) if label.page is not None
        ]
        contrast = cv2.absdiff(lumas[0], lumas[1]) if len(lumas) == 2 else compute_local_range(lumas[0], 1)
        old_luma, new_luma = (
            np.float32(0) if label.page is None else self.database.lumas[label.page].astype(np.float32)
            for label in (old_label, new_label)
        )
        transition = locate_transition(
            self.video,
            self.frame_table,
            (new_label if old_label.page is None else old_label).pose,
            range(first_frame, last_frame + 1),
            compute_cell_means(contrast) > parameters.min_page_difference,
            np.asarray(new_luma - old_luma),
            self.parameters,
        )
        if not transition.is_dissolve:
            return transition
        # Nothing is inserted during a fade to or from other content, so its tail is assigned to the page.
        tail_frame_count = round(parameters.fade_tail_fraction * (transition.end - transition.start))
        if new_label.page is None:
            return replace(transition, start=transition.start + tail_frame_count)
        if old_label.page is None:
            return replace(transition, end=transition.end - tail_frame_count)
        return transition

    def _build_segment(self, labeled_samples: list[LabeledSample], frames: range) -> Segment:
        """Return the spans that cover `frames`, from samples in time order."""

        def get_state(labeled: LabeledSample) -> object:
            return None if labeled.label.page is None else (labeled.label.page, labeled.label.pose)

        runs = [list(run) for _, run in groupby(labeled_samples, get_state)]
        spans = []
        span_start = frames.start
        index = 0
        while index + 1 < len(runs):
            run = runs[index]
            transition = None
            if index + 2 < len(runs):
                transition = self._locate_spanning_fade(run, runs[index + 1], runs[index + 2], span_start)
            index += 2 if transition else 1
            transition = transition or self.locate_run_transition(run, runs[index], span_start)
            spans.append(self._build_run_span(run, range(span_start, transition.start)))
            if transition.end > transition.start:
                spans.append(self._build_transition_span(transition, run[-1].label))
            span_start = transition.end
        return [*spans, self._build_run_span(runs[-1], range(span_start, frames.stop))]

    def _locate_spanning_fade(
        self, run: _Run, middle_run: _Run, next_run: _Run, span_start: int
    ) -> Transition | None:
        """Return the dissolve from `run` to `next_run` that contains all of `middle_run`, or else None.

        `middle_run` must be short and have no page. `span_start` is the first frame of the span of `run`.
        """
        first_frame = middle_run[0].sample.first_frame
        last_frame = middle_run[-1].sample.last_frame
        middle_seconds = self.frame_table.times[last_frame] - self.frame_table.times[first_frame]
        if (
            middle_run[0].label.page is not None
            or run[0].label.pose is not next_run[0].label.pose
            or run[0].label.page == next_run[0].label.page
            or middle_seconds > self.parameters.transitions.fade_margin_seconds
        ):
            return None
        transition = self.locate_run_transition(run, next_run, span_start)
        contains_middle = transition.start <= first_frame and last_frame < transition.end
        return transition if transition.is_dissolve and contains_middle else None

    def _is_exact_cut(self, run: _Run, next_run: _Run) -> bool:
        """Return whether the samples show a cut between adjacent frames, so that no decoding is needed."""
        parameters = self.parameters.transitions
        times = self.frame_table.times
        old_sample, old_label = run[-1]
        new_sample, new_label = next_run[0]
        # A wipe's front causes one abrupt change after another.
        nearby_cell_count = sum(
            label.abrupt_cell_count
            for sample, label in (*run[1:], *next_run[1:])
            if abs(times[sample.first_frame] - times[new_sample.first_frame]) < parameters.isolation_seconds
        )
        is_isolated = new_label.abrupt_cell_count > parameters.isolated_change_ratio * nearby_cell_count
        is_new_view = new_sample.shot_index != old_sample.shot_index or old_label.pose is not new_label.pose
        return new_sample.first_frame == old_sample.last_frame + 1 and (is_isolated or is_new_view)

    def _build_transition_span(self, transition: Transition, old_label: PageLabel) -> Span:
        """Return a "fade" span for a dissolve or a wipe, or else an "occluded" span.

        A fade has a position only if the pose of `old_label`, the label before it, has a trajectory.
        """
        times = self.frame_table.times
        start = times[transition.start]
        end = times[transition.end]
        if not transition.is_dissolve:
            return Span(start, end, "occluded", reason=TRANSITION_REASON)
        position = None
        if old_label.pose.trajectory:
            frames = range(transition.start, transition.end)
            position = old_label.pose.to_position(frames, times, self.parameters.registration)
        return Span(start, end, "fade", position=position, wipe=transition.wipe)

    def _build_run_span(self, run: _Run, frames: range) -> Span:
        """Return the span of `frames`, from the label of `run` that has the median confidence."""
        times = self.frame_table.times
        label = sorted((label for _, label in run), key=lambda label: label.confidence)[(len(run) - 1) // 2]
        confidence = float(np.round(label.confidence, CONFIDENCE_DECIMALS))
        start = times[frames.start]
        end = times[frames.stop]
        if label.page is None:
            return Span(start, end, "occluded", confidence=confidence, reason=label.reason)
        slide = self.database.decks.slides[label.page]
        position = label.pose.to_position(frames, times, self.parameters.registration)
        if label.pose.is_displaced:
            return Span(start, end, "differs", slide, position, confidence, DISPLACED_REASON)
        return Span(start, end, "slide", slide, position, confidence)


def _group_consecutive_shots(labeled_samples: list[LabeledSample]) -> Iterator[list[LabeledSample]]:
    """Split samples, which are in time order, wherever a shot is missing between two of them."""
    shot_indices = sorted({sample.shot_index for sample, _ in labeled_samples})
    # Consecutive shots have the same difference between their index and their rank.
    group_keys = {shot_index: shot_index - rank for rank, shot_index in enumerate(shot_indices)}
    for _, group in groupby(labeled_samples, lambda labeled: group_keys[labeled.sample.shot_index]):
        yield list(group)
