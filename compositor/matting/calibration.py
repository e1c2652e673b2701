"""Calibration of a screen from all pages of one shot: its flat fields, static occluders and blemishes."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from compositor.deck.collection import DeckCollection
from compositor.imaging.color import compute_luma
from compositor.imaging.filters import compute_local_range
from compositor.imaging.geometry import Size, compute_corner_distance
from compositor.matting.blemishes import detect_blemishes
from compositor.matting.fixtures import detect_fixtures
from compositor.matting.flat_field import combine_gain_fields
from compositor.matting.observation import Observation, compute_relative_residual
from compositor.matting.occlusion import detect_occluders
from compositor.matting.parameters import DEFAULT_MEASUREMENT_PARAMETERS, MeasurementParameters
from compositor.matting.photometry import compute_signal, find_palette
from compositor.matting.sampling import PlateGeometry, Sample, read_first_sample, rectify_frame
from compositor.media.decode.video_reader import VideoReader
from compositor.numeric.arrays import FloatImage
from compositor.plan.model import Calibration, Position, Rectangle, Span

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ShotParameters:
    """Which spans form a shot, and how many of them calibrate it."""

    max_corner_distance_fraction: float = 0.01  # Of the screen's width.
    min_page_count: int = 3
    max_span_count: int = 8


DEFAULT_SHOT_PARAMETERS = ShotParameters()


def is_same_shot(
    calibration: Calibration,
    position: Position,
    frame_size: Size,
    parameters: ShotParameters = DEFAULT_SHOT_PARAMETERS,
) -> bool:
    """Return whether `position` is a view of its screen for which `calibration` holds.

    All moving-camera positions count as one shot, whose calibration has no corners.
    """
    if calibration.corners is None or position.path:
        return calibration.corners is None and bool(position.path)
    calibrated = Position(calibration.corners).get_placement(frame_size)
    distance = compute_corner_distance(calibrated, position.get_placement(frame_size))
    return distance < parameters.max_corner_distance_fraction


def group_shots(
    screen_number: int,
    spans: Sequence[Span],
    frame_size: Size,
    parameters: ShotParameters = DEFAULT_SHOT_PARAMETERS,
) -> list[tuple[Calibration, list[Span]]]:
    """Return an empty calibration for each shot that has enough pages, with evenly spaced spans of it.

    `screen_number` starts at 1. Only spans that show a slide and have a position are grouped.
    """
    shots: list[tuple[Calibration, list[Span]]] = []
    for span in spans:
        if span.state != "slide" or not (position := span.position):
            continue
        for shot, members in shots:
            if is_same_shot(shot, position, frame_size, parameters):
                members.append(span)
                break
        else:
            shots.append((Calibration(screen_number, None if position.path else position.corners), [span]))
    return [
        (shot, _select_evenly(members, parameters.max_span_count))
        for shot, members in shots
        if len({span.slide for span in members}) >= parameters.min_page_count
    ]


def _select_evenly(spans: Sequence[Span], max_count: int) -> list[Span]:
    return [spans[index] for index in np.linspace(0, len(spans) - 1, min(len(spans), max_count)).astype(int)]


def calibrate_shot(
    video: VideoReader,
    decks: DeckCollection,
    shot: Calibration,
    spans: Sequence[Span],
    active_area: Rectangle | None,
    map_function: Callable[..., Iterable[Any]] = map,
    parameters: MeasurementParameters = DEFAULT_MEASUREMENT_PARAMETERS,
) -> Calibration:
    """Return the empty calibration `shot` filled in from one frame of each of `spans`.

    `map_function` is called like `map` over `spans`, and may process them in parallel.
    """
    assert spans[0].position
    placement = spans[0].position.get_placement(video.size, spans[0].start)
    geometry = PlateGeometry.from_placement(placement, parameters.sampling)

    def observe_span(span: Span) -> Observation | None:
        assert span.slide and span.position
        if (frame := read_first_sample(video, span.start, span.end, parameters.sampling)) is None:
            return None
        sample = rectify_frame(frame, video.color_space, span.position, geometry, active_area)
        signal = compute_signal(decks.rasterize(span.slide, geometry.plate_size), geometry.grid_size)
        return _observe_sample(sample, signal, parameters)

    observations: list[Observation] = list(filter(None, map_function(observe_span, spans)))
    light_field, dark_field = (
        combine_gain_fields(
            [item.gain_field for item in observations if item.is_light == is_light], parameters.flat_field
        )
        for is_light in (True, False)
    )
    fixtures = detect_fixtures(observations, parameters.fixtures) if shot.corners else ()
    blemishes = detect_blemishes(observations, parameters.blemishes)
    logger.info(
        "screen %d: calibrated on %d pages, with %d static occluders",
        shot.screen,
        len(observations),
        len(fixtures),
    )
    return Calibration(shot.screen, shot.corners, light_field, dark_field, fixtures, blemishes)


def _observe_sample(
    sample: Sample, signal: FloatImage, parameters: MeasurementParameters
) -> Observation | None:
    """Fit the screen's model to `sample`. Return None if it does not show the page of `signal`."""
    palette = find_palette(signal, parameters.occlusion.photometry)
    occlusion = detect_occluders(sample, signal, palette, None, parameters.occlusion)
    if not occlusion.shows_page:
        return None
    model = occlusion.model
    gain_field = model.gain_field / np.median(model.gain_field, (0, 1))
    gain_field[model.support_field < parameters.flat_field.min_support_fraction] = np.nan
    return Observation(
        is_light=palette[0].mean() > 0.5,
        gain_field=gain_field,
        occluded=occlusion.mask,
        visible=sample.visible,
        camera=sample.grid,
        residual=compute_relative_residual(sample.grid, occlusion.predicted),
        is_flat=compute_local_range(compute_luma(signal), 3) < parameters.max_flat_range_signal,
    )
