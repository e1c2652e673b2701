"""Detection of the speaker as the largest moving object in periodic samples of the recording."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from compositor.imaging.filters import apply_gaussian_blur
from compositor.imaging.morphology import ConnectedComponents, dilate_image
from compositor.media.frame import Frame
from compositor.numeric.arrays import FloatImage, Mask
from compositor.plan.model import Span
from compositor.render.compositing.matte_channels import MatteChannel
from compositor.render.layer_builder import LayerBuilder


@dataclass(frozen=True)
class SpeakerDetectionParameters:
    """The thresholds of motion. Pixels are those of `SpeakerSample.luma`."""

    noise_blur_sigma_pixels: float = 1.0
    # A pixel has moved if it changes by more than these codes plus this fraction of its luma.
    min_change_codes: float = 3.0
    min_change_fraction: float = 0.05
    min_moving_fraction: float = 0.001  # Of the frame's area.
    max_moving_fraction: float = 0.3  # With more, the camera is moving.
    merge_radius_fraction: float = 0.025  # Of the frame's width: joins the moving parts of one body.
    screen_margin_pixels: int = 2


DEFAULT_SPEAKER_DETECTION_PARAMETERS = SpeakerDetectionParameters()


class SpeakerSample(NamedTuple):
    """A frame and its downscaled luma."""

    frame: Frame
    luma: FloatImage


class SpeakerDetection(NamedTuple):
    """The speaker's position at `time`, as fractions of the frame's width and height."""

    time: float
    center_x: float
    top: float
    height: float
    frame_aspect_ratio: float


def detect_speaker(
    samples: Iterable[SpeakerSample],
    builders: Sequence[LayerBuilder],
    parameters: SpeakerDetectionParameters = DEFAULT_SPEAKER_DETECTION_PARAMETERS,
) -> Iterator[SpeakerDetection]:
    """Yield the speaker in each time-ordered sample that shows one. `builders` has one for each screen."""
    for sample, references in _pair_with_references(samples):
        if detection := _detect_in_sample(sample, references, builders, parameters):
            yield detection


def _pair_with_references(
    samples: Iterable[SpeakerSample],
) -> Iterator[tuple[SpeakerSample, tuple[SpeakerSample, SpeakerSample]]]:
    """Yield each sample with the two that are nearest to it in the sequence, against which motion is found.

    Nothing is yielded if there are fewer than three samples.
    """
    window = deque[SpeakerSample](maxlen=3)
    for index, sample in enumerate(samples):
        window.append(sample)
        if index == 2:
            yield window[0], (window[1], window[2])
        if index >= 2:
            yield window[1], (window[0], window[2])
    if len(window) == 3:
        yield window[2], (window[0], window[1])


def _detect_in_sample(
    sample: SpeakerSample,
    references: Sequence[SpeakerSample],
    builders: Sequence[LayerBuilder],
    parameters: SpeakerDetectionParameters,
) -> SpeakerDetection | None:
    """Locate the speaker as the largest region in which `sample` differs from all `references`.

    Exposure is matched first. `builders` has one for each screen, and is used to ignore page changes. Return
    None if too little or too much of the frame has moved.
    """
    changes = []
    for reference in references:
        gain = sample.luma.mean() / (reference.luma.mean() + 1e-3)
        difference = sample.luma - reference.luma * gain
        changes.append(np.abs(apply_gaussian_blur(difference, parameters.noise_blur_sigma_pixels)))
    threshold = parameters.min_change_codes + parameters.min_change_fraction * sample.luma
    motion_mask = np.min(changes, 0) > threshold

    time = sample.frame.time
    for builder in builders:
        screen = builder.screen
        span_index = screen.find_span_index(time)
        reference_indices = [screen.find_span_index(reference.frame.time) for reference in references]
        if span_index is not None and span_index not in reference_indices:
            motion_mask = _exclude_page_change(
                motion_mask, screen.spans[span_index], sample.frame, builder, parameters.screen_margin_pixels
            )
    if not parameters.min_moving_fraction < motion_mask.mean() < parameters.max_moving_fraction:
        return None

    height, width = motion_mask.shape
    components = ConnectedComponents(dilate_image(motion_mask, int(parameters.merge_radius_fraction * width)))
    is_largest = np.arange(components.count) == components.sum_values(motion_mask).argmax()
    ys, xs = np.nonzero(motion_mask & components.select_components(is_largest))
    return SpeakerDetection(
        time, float(np.median(xs)) / width, ys.min() / height, np.ptp(ys) / height, width / height
    )


def _exclude_page_change(
    motion_mask: Mask, span: Span, frame: Frame, builder: LayerBuilder, margin_pixels: int
) -> Mask:
    """Return the thumbnail-sized `motion_mask` with the screen replaced by the matte's foreground.

    The screen of `span` is cleared with `margin_pixels` around it, so that a page change is not detected as
    motion. This passes `frame` to `builder`, which updates its state.
    """
    frame_size = frame.av_frame.width, frame.av_frame.height
    scale = motion_mask.shape[1] / frame_size[0]
    result = motion_mask.copy()
    if span.position:
        corners = (span.position.get_placement(frame_size, frame.time).corners * scale).astype(np.int32)
        screen_mask = cv2.fillConvexPoly(np.zeros_like(result, np.uint8), corners, (1,)) > 0
        result &= ~dilate_image(screen_mask, margin_pixels)
    if layer := builder.build_layer(frame).layer:
        region = layer.region
        cells = np.argwhere(layer.matte.get_channel(MatteChannel.INNER) > 0.5) + layer.matte.origin_cell
        ys, xs = (((region.top, region.left) + cells * region.cell_pixels) * scale).astype(int).T
        result[ys.clip(0, len(result) - 1), xs] = True
    return result
