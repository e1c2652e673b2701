"""Statistics of the whole recording for the grade and the layouts, measured once so that all chunks agree."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from compositor.core.progress import ProgressCallback, Stage
from compositor.deck.collection import DeckCollection
from compositor.imaging.color import compute_luma
from compositor.imaging.filters import sample_bilinear
from compositor.imaging.geometry import Size
from compositor.matting.source import PlateSource
from compositor.media.decode.keyframes import read_periodic_frames
from compositor.media.decode.video_reader import VideoReader
from compositor.media.frame import Frame
from compositor.numeric.arrays import FloatImage, Matrix
from compositor.options import Options
from compositor.plan.model import Screen
from compositor.render.layer_builder import LayerBuilder
from compositor.render.presentation.speaker_detection import SpeakerSample, detect_speaker
from compositor.render.presentation.speaker_framing import SpeakerFraming, compute_speaker_framing

MIN_THUMBNAIL_HEIGHT_PIXELS = 8
DEFAULT_MEDIAN_LUMA = 128.0


@dataclass(frozen=True)
class SceneParameters:
    """How the recording is sampled."""

    thumbnail_width_pixels: int = 240
    speaker_period_seconds: float = 1.0
    lighting_sample_count: int = 40
    min_lighting_period_seconds: float = 1.0
    patch_grid_size: Size = (32, 24)  # The patches of a page whose colors are compared with the camera's.
    patch_pixels: int = 8  # In the page raster.
    min_white_code: int = 215  # Of a white patch of the page, in every channel.
    max_black_code: int = 40
    min_patch_count: int = 33  # With fewer white or black patches in all, the codes above are assumed.


DEFAULT_SCENE_PARAMETERS = SceneParameters()


class ScreenColors(NamedTuple):
    """The R'G'B' code values with which the camera records a screen's black and white."""

    black: tuple[float, ...]
    white: tuple[float, ...]


@dataclass(frozen=True)
class SceneStatistics:
    """The result of `measure_scene`. What the options do not need keeps its default."""

    median_luma: float = DEFAULT_MEDIAN_LUMA  # Of the frame, from 0 to 255.
    screen_colors: tuple[ScreenColors, ...] = ()
    framing: SpeakerFraming | None = None


def needs_scene_statistics(options: Options) -> bool:
    """Return whether rendering with `options` needs the result of `measure_scene`."""
    return _shows_speaker(options) or options.lift or options.room_light > 0


def measure_scene(
    video: VideoReader,
    plates: PlateSource,
    screens: tuple[Screen, ...],
    options: Options,
    progress: ProgressCallback,
    parameters: SceneParameters = DEFAULT_SCENE_PARAMETERS,
) -> SceneStatistics:
    """Sample `video`, and measure its lighting and its speaker framing if `options` need them."""
    width = parameters.thumbnail_width_pixels
    thumbnail_size = width, max(MIN_THUMBNAIL_HEIGHT_PIXELS, round(width * video.size[1] / video.size[0]))

    def read_thumbnails(period_seconds: float) -> Iterator[tuple[Frame, FloatImage]]:
        for frame in read_periodic_frames(video, period_seconds):
            rgb = cv2.transform(frame.to_yuv444(thumbnail_size), video.color_space.yuv_to_rgb)
            yield frame, rgb.astype(np.float32)
            progress(Stage.MEASURING_SCENE, video.get_progress_fraction(frame.time))

    scene = SceneStatistics()
    if options.lift or options.room_light:
        period_seconds = max(
            parameters.min_lighting_period_seconds,
            video.range_duration_seconds / parameters.lighting_sample_count,
        )
        thumbnails = read_thumbnails(period_seconds)
        scene = _measure_lighting(thumbnails, plates.decks, screens, video.size, parameters)
    if _shows_speaker(options):
        builders = [LayerBuilder(plates, index, screen) for index, screen in enumerate(screens)]
        thumbnails = read_thumbnails(parameters.speaker_period_seconds)
        samples = (SpeakerSample(frame, compute_luma(rgb)) for frame, rgb in thumbnails)
        scene = replace(scene, framing=compute_speaker_framing(list(detect_speaker(samples, builders))))
    return scene


def _shows_speaker(options: Options) -> bool:
    return options.layout in ("side-by-side", "picture-in-picture")


def _measure_lighting(
    thumbnails: Iterable[tuple[Frame, FloatImage]],
    decks: DeckCollection,
    screens: Sequence[Screen],
    frame_size: Size,
    parameters: SceneParameters,
) -> SceneStatistics:
    """Return the median luma of `thumbnails`, and the colors of each screen's black and white in them.

    Each thumbnail is a frame of `frame_size` and its downscaled R'G'B', from 0 to 255. A screen is sampled
    where its planned page is black or white.
    """
    grid_size = parameters.patch_grid_size
    raster_size = parameters.patch_pixels * grid_size[0], parameters.patch_pixels * grid_size[1]
    median_lumas: list[float] = []
    black_patches: list[list[Matrix]] = [[] for _ in screens]
    white_patches: list[list[Matrix]] = [[] for _ in screens]
    for frame, rgb in thumbnails:
        median_lumas.append(float(np.median(compute_luma(rgb))))
        for screen_index, screen in enumerate(screens):
            span_index = screen.find_span_index(frame.time)
            if span_index is None or (layer_spec := screen.get_layer_spec(span_index)) is None:
                continue
            position, slide, _ = layer_spec
            placement = position.get_placement(frame_size, frame.time)
            observed = sample_bilinear(rgb, placement.build_sampling_map(grid_size, rgb.shape[1::-1]))
            page = cv2.resize(decks.rasterize(slide, raster_size), grid_size, interpolation=cv2.INTER_AREA)
            black_patches[screen_index].append(observed[page.max(2) < parameters.max_black_code])
            white_patches[screen_index].append(observed[page.min(2) > parameters.min_white_code])
    screen_colors = tuple(
        ScreenColors(
            _compute_median_color(blacks, parameters.min_patch_count, parameters.max_black_code),
            _compute_median_color(whites, parameters.min_patch_count, parameters.min_white_code),
        )
        for blacks, whites in zip(black_patches, white_patches, strict=True)
    )
    return SceneStatistics(float(np.median(median_lumas or DEFAULT_MEDIAN_LUMA)), screen_colors)


def _compute_median_color(patches: list[Matrix], min_count: int, default_code: int) -> tuple[float, ...]:
    """Return the per-channel median of `patches`, which are (n, 3) arrays of R'G'B' code values.

    With fewer than `min_count` rows in all, return `default_code` in each channel. The result is rounded, so
    that a small correction to the plan does not invalidate the other chunks.
    """
    colors = np.concatenate([np.empty((0, 3)), *patches])
    if len(colors) < min_count:
        return (float(default_code),) * 3
    return tuple(np.median(colors, 0).round().tolist())
