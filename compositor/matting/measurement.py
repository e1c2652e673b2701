"""Measurement of one span: its clean plates, and the states of its page's elements over time."""

import logging
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace

import cv2
import numpy as np

from compositor.deck.collection import DeckCollection
from compositor.imaging.morphology import dilate_image, keep_seeded_components
from compositor.matting.accumulation import Average, accumulate_samples
from compositor.matting.additions import detect_additions, find_falloff
from compositor.matting.blemishes import remove_blemishes
from compositor.matting.comparison import estimate_shifts
from compositor.matting.elements import find_elements, scale_box
from compositor.matting.evidence import ElementComparer, PlateView
from compositor.matting.fixtures import find_present_fixtures
from compositor.matting.flat_field import get_flat_field
from compositor.matting.intervals import Interval, find_addition_boxes, list_elements
from compositor.matting.occlusion import Occlusion, detect_occluders
from compositor.matting.parameters import DEFAULT_MEASUREMENT_PARAMETERS, MeasurementParameters
from compositor.matting.photometry import compute_signal, find_palette
from compositor.matting.plate import Measurement, Plate, encode_plate
from compositor.matting.reveals import find_reveal_time
from compositor.matting.sampling import PlateGeometry, Sample, rectify_frame, reduce_to_grid, sample_frames
from compositor.matting.states import State, classify_elements
from compositor.media.decode.video_reader import VideoReader
from compositor.numeric.arrays import Indices, Mask, Matrix
from compositor.plan.model import Calibration, Position, Rectangle, Slide

logger = logging.getLogger(__name__)

FIXED_EDGE_ERROR = DEFAULT_MEASUREMENT_PARAMETERS.fixed_edge_error
MOVING_EDGE_ERROR = DEFAULT_MEASUREMENT_PARAMETERS.moving_edge_error


@dataclass(frozen=True)
class SpanKey:
    """All that a span's measurement depends on, besides the video, the decks and the parameters."""

    slide: Slide
    position: Position
    start: float
    end: float
    calibration: Calibration | None
    active_area: Rectangle | None


@dataclass(frozen=True)
class _ComparedAverage:
    """An average, with what it shows of the page's elements."""

    average: Average
    plate: Plate
    states: Indices
    shifts: Matrix


def measure_span(
    video: VideoReader,
    decks: DeckCollection,
    key: SpanKey,
    parameters: MeasurementParameters = DEFAULT_MEASUREMENT_PARAMETERS,
) -> Measurement:
    """Sample the span's frames, and compare the screen with the page."""
    measurer = _SpanMeasurer(video, decks, key, parameters)
    sampling = parameters.sampling
    duration = key.end - key.start
    min_period = min(sampling.min_period_seconds, duration / 4)
    period = min(sampling.max_period_seconds, max(min_period, duration / sampling.sample_count))
    max_gap = max(sampling.min_gap_seconds, min(2 * period, 1.2 * sampling.max_period_seconds))
    intervals = list(measurer.measure_intervals(period, max_gap))
    has_hidden = any((interval.states == State.HIDDEN).any() for interval in intervals)
    # A build may come between any two samples.
    if not intervals or (has_hidden and max_gap > 2 * period):
        intervals = list(measurer.measure_intervals(period, 2 * period)) or intervals
    if not intervals:
        logger.info("%.2f s to %.2f s: no sample shows page %d", key.start, key.end, key.slide.page)
        return Measurement()
    elements = list_elements(measurer.elements, intervals, measurer.page.shape, parameters.states)
    logger.info(
        "%.2f s to %.2f s: page %d has %d plates, and %d of its %d elements differ",
        *(key.start, key.end, key.slide.page, len(intervals), len(elements), len(measurer.elements)),
    )
    return Measurement(tuple(interval.plate for interval in intervals), elements)


class _SpanMeasurer:
    """Holds the page of one span, at the resolution of the screen's largest view."""

    def __init__(
        self, video: VideoReader, decks: DeckCollection, key: SpanKey, parameters: MeasurementParameters
    ) -> None:
        """Rasterize the page, and find its elements, signal, palette and calibrated flat field."""
        self._video = video
        self._key = key
        self._parameters = parameters
        times = np.linspace(key.start, key.end, 5).tolist()
        placements = [key.position.get_placement(video.size, time) for time in times]
        largest = max(placements, key=lambda placement: placement.mean_size)
        self._geometry = PlateGeometry.from_placement(largest, parameters.sampling)
        self.page = decks.rasterize(key.slide, self._geometry.plate_size)
        self.elements = find_elements(self.page, decks.find_word_boxes(key.slide), parameters.elements)
        self._comparer = ElementComparer(self.page, self.elements, self._geometry, parameters.evidence)
        self._signal = compute_signal(self.page, self._geometry.grid_size)
        self._palette = find_palette(self._signal, parameters.occlusion.photometry)
        self._flat_field = get_flat_field(key.calibration, self._palette[0])

    def measure_intervals(self, period: float, max_gap: float) -> Iterator[Interval]:
        """Yield the span's intervals, from samples about `period` and at most `max_gap` seconds apart."""
        parameters = self._parameters
        key = self._key
        edge_error = parameters.moving_edge_error if key.position.path else parameters.fixed_edge_error
        samples = self._detect_occlusions(period, max_gap)
        previous: _ComparedAverage | None = None
        start = key.start
        for average in accumulate_samples(samples, edge_error, parameters.accumulation):
            # A fade or an unsettled codec is no content, but a build may have a step at either end.
            if previous and not (previous.states == State.HIDDEN).any():
                if average.first_time > key.end - parameters.transition_seconds:
                    break
                if previous.average.last_time < key.start + parameters.transition_seconds:
                    previous = None
            current = self._compare_average(average)
            if previous:
                previous = self._remove_transients(previous, current.plate)
                yield self._make_interval(start, previous, self._find_unchanged_elements(average))
                start = self._locate_change(previous, current)
            previous = current
        if previous:
            yield self._make_interval(start, previous, np.zeros(len(self.elements), bool))

    def _detect_occlusions(self, period: float, max_gap: float) -> Iterator[tuple[Sample, Occlusion]]:
        """Yield each sample that shows the page, with its occluders and fixtures.

        Samples are about `period` and at most `max_gap` seconds apart.
        """
        parameters = self._parameters
        video = self._video
        key = self._key
        previous: tuple[Sample, Occlusion] | None = None
        with closing(
            sample_frames(video, key.start, key.end, period, max_gap, parameters.sampling)
        ) as frames:
            for frame in frames:
                sample = rectify_frame(
                    frame, video.color_space, key.position, self._geometry, key.active_area
                )
                if (
                    previous
                    and cv2.norm(sample.grid, previous[0].grid, cv2.NORM_INF) < parameters.same_image_codes
                ):
                    yield sample, previous[1]
                    continue
                occlusion = detect_occluders(
                    sample,
                    self._signal,
                    self._palette,
                    self._flat_field,
                    parameters.occlusion,
                    previous and previous[1],
                )
                logger.debug(
                    "%.2f s: %.0f%% occluded, shows the page: %s",
                    frame.time,
                    100 * occlusion.mask.mean(),
                    occlusion.shows_page,
                )
                if occlusion.shows_page:
                    fixtures = find_present_fixtures(
                        key.calibration, sample.grid, occlusion.predicted, parameters.fixtures
                    )
                    previous = sample, replace(occlusion, mask=occlusion.mask | fixtures, fixtures=fixtures)
                    yield previous

    def _compare_average(self, average: Average) -> _ComparedAverage:
        """Find the state of each element in `average`, and the content that the page lacks."""
        parameters = self._parameters
        geometry = self._geometry
        measured = average.measured
        occlusion = average.occlusion
        page_width = self.page.shape[1]
        grid = reduce_to_grid(average.image, geometry.grid_size)
        view = PlateView(
            average.image, grid, occlusion.predicted, self._signal, measured, occlusion.model, geometry
        )
        evidence = self._comparer.compare_plate(view)
        states = classify_elements(self.elements, evidence, page_width, parameters.states)
        additions = detect_additions(view, self.elements, states, evidence, parameters.additions)
        additions = remove_blemishes(self._key.calibration, additions)
        additions &= ~dilate_image(occlusion.fixtures, 3) & ~find_falloff(additions, parameters.additions)
        plate = Plate(average.image, measured, additions, occlusion.fixtures, occlusion.model)
        # What touches an occluder or the screen's edge may be a finger, or the tip of a pointer.
        touching = keep_seeded_components(additions, dilate_image(~measured, 2), 1)
        for index in np.flatnonzero(states == State.CHANGED).tolist():
            if touching[scale_box(self.elements[index].box, geometry.scale)].any():
                states[index] = State.UNKNOWN
        is_changed = states == State.CHANGED
        shifts = estimate_shifts(
            self.elements, evidence, is_changed, page_width, parameters.states.comparison
        )
        return _ComparedAverage(average, _remove_additions(plate, touching), states, shifts)

    def _remove_transients(self, compared: _ComparedAverage, next_plate: Plate) -> _ComparedAverage:
        """Return `compared` without the additions that `next_plate` lacks, if it has only a single sample.

        Such an addition is a moving pointer, which the per-frame matte handles.
        """
        if compared.average.first_time != compared.average.last_time:
            return compared
        is_clear = next_plate.measured & ~dilate_image(next_plate.additions, 1)
        transients = keep_seeded_components(
            compared.plate.additions, is_clear, self._parameters.min_transient_cells
        )
        return replace(compared, plate=_remove_additions(compared.plate, transients))

    def _find_unchanged_elements(self, average: Average) -> Mask:
        """Return for each element whether `average` is the same there as the one before it."""
        scale = self._geometry.scale
        return np.array(
            [not average.changed[scale_box(element.box, scale)].any() for element in self.elements], bool
        )

    def _make_interval(self, start: float, compared: _ComparedAverage, is_unchanged: Mask) -> Interval:
        """Return the interval from `start` seconds, with its compressed plate and its addition boxes.

        `is_unchanged` says for each element whether the next plate has the same content there.
        """
        margin_fraction = self._parameters.accumulation.occlusion_margin_fraction
        boxes = find_addition_boxes(compared.plate, margin_fraction, self._parameters.intervals)
        return Interval(
            encode_plate(start, compared.plate), compared.states, compared.shifts, is_unchanged, boxes
        )

    def _locate_change(self, previous: _ComparedAverage, current: _ComparedAverage) -> float:
        """Return the start time of `current`: the frame that reveals an element, or else its first sample."""
        geometry = self._geometry
        before = previous.average
        after = current.average
        is_revealed = (previous.states == State.HIDDEN) & ~np.isin(
            current.states, (State.HIDDEN, State.UNKNOWN)
        )
        regions: dict[int, Mask] = {}
        for index in np.flatnonzero(is_revealed).tolist():
            element = self.elements[index]
            region = regions.setdefault(element.group, np.zeros_like(after.changed))
            region[scale_box(element.box, geometry.scale)] = True
        if not regions:
            return after.first_time
        return find_reveal_time(
            self._video,
            self._key.position,
            geometry,
            (after.previous_time, after.first_time),
            reduce_to_grid(before.image, geometry.grid_size),
            reduce_to_grid(after.image, geometry.grid_size),
            [region & before.measured & after.measured for region in regions.values()],
            self._parameters.reveals,
        )


def _remove_additions(plate: Plate, additions: Mask) -> Plate:
    """Return `plate` with `additions` removed from its own, and unmeasured with a margin of one cell."""
    return replace(
        plate, measured=plate.measured & ~dilate_image(additions, 1), additions=plate.additions & ~additions
    )
