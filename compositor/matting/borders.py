"""Detection of the black borders that a recorder leaves around the image."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from compositor.matting.sampling import SamplingParameters, read_first_sample
from compositor.media.decode.video_reader import VideoReader
from compositor.numeric.arrays import Vector
from compositor.plan.model import Rectangle, Span


@dataclass(frozen=True)
class BorderParameters:
    """Settings of `find_active_area`."""

    sampling: SamplingParameters = field(default_factory=SamplingParameters)
    frame_count: int = 4
    black_codes: int = 12  # Above the video's black level.
    min_step_codes: int = 30  # A dark room is no border: somewhere the image must start abruptly.
    step_pixels: int = 5


DEFAULT_BORDER_PARAMETERS = BorderParameters()


def find_active_area(
    video: VideoReader, spans: Sequence[Span], parameters: BorderParameters = DEFAULT_BORDER_PARAMETERS
) -> Rectangle | None:
    """Return the frame without its black borders, from frames of `spans`, or None if it has no borders.

    The rectangle is (left, top, right, bottom) in pixels, with exclusive right and bottom.
    """
    brightest = np.zeros(video.size[::-1], np.uint8)
    for span in spans[:: 1 + len(spans) // parameters.frame_count]:
        if frame := read_first_sample(video, span.start, span.end, parameters.sampling):
            brightest = np.maximum(brightest, frame.get_planes()[0])
    black = float(video.color_space.rgb_to_yuv[0, 3])
    columns = cv2.blur(brightest, (1, 9)).max(0) - black
    rows = cv2.blur(brightest, (9, 1)).max(1) - black
    left, top, right, bottom = (
        _measure_border(profile, parameters) for profile in (columns, rows, columns[::-1], rows[::-1])
    )
    return (left, top, len(columns) - right, len(rows) - bottom) if any((left, top, right, bottom)) else None


def _measure_border(profile: Vector, parameters: BorderParameters) -> int:
    """Return the border's width in pixels, up to half the height of its step, or 0 if there is none.

    `profile` is the maximum luma above black of each row or column, from the frame's edge inward.
    """
    width = int(np.argmax(profile > parameters.black_codes + 0.1 * profile.max()))
    step = profile[width : width + parameters.step_pixels]
    if not width or step.max() < parameters.min_step_codes:
        return 0
    if profile[: max(1, width - 2)].max() > parameters.black_codes:
        return 0
    return width + int(np.argmax(step > step.max() / 2))
