"""An automatic crop that follows the speaker. It is static until they leave a dead zone, and then pans."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from compositor.render.presentation.speaker_detection import SpeakerDetection


@dataclass(frozen=True)
class FramingParameters:
    """The composition and the motion of the crop."""

    height_percentile: float = 75  # Of the detections: the speaker's height,
    top_percentile: float = 15  # and the top of their head.
    height_ratio: float = 1.7  # Of the crop to the speaker.
    min_height_fraction: float = 0.55  # Of the frame.
    headroom_fraction: float = 0.2  # Of the crop's height.
    dead_zone_fraction: float = 0.07  # Of the crop's height: how far the speaker may move to either side.
    # Of the frame's width. Nobody moves this far and back within three detections.
    max_excursion_fraction: float = 0.25
    pan_seconds: float = 2.0


DEFAULT_FRAMING_PARAMETERS = FramingParameters()


@dataclass(frozen=True)
class SpeakerFraming:
    """The crop over time, in fractions of the frame. The default is centered and has the full height."""

    height_fraction: float = 1.0
    top_fraction: float = 0.0
    keyframes: tuple[tuple[float, float], ...] = ((0.0, 0.5),)  # (time, center x): a pan ends at each.
    pan_seconds: float = DEFAULT_FRAMING_PARAMETERS.pan_seconds

    def get_center_x(self, time: float) -> float:
        """Return the crop's center at `time` seconds, as a fraction of the frame's width.

        Pans ease in and out, and overlapping ones add up.
        """
        end_times, centers = np.array(self.keyframes).T
        pan_fractions = ((time - end_times[1:]) / self.pan_seconds + 1).clip(0, 1)
        smoothstep = pan_fractions * pan_fractions * (3 - 2 * pan_fractions)
        return float(centers[0] + np.diff(centers) @ smoothstep)


class _Hold(NamedTuple):
    """A time range in which the crop is static, and the range of the speaker's x within it."""

    start_time: float
    min_x: float
    max_x: float


def compute_speaker_framing(
    detections: Sequence[SpeakerDetection], parameters: FramingParameters = DEFAULT_FRAMING_PARAMETERS
) -> SpeakerFraming:
    """Return one crop height for the recording, and the pans that follow the time-ordered `detections`.

    The values are rounded, so that a small correction to the plan does not invalidate the other chunks.
    """
    if not detections:
        return SpeakerFraming()
    times, centers, tops, heights, aspect_ratios = np.array(detections).T
    speaker_height = np.percentile(heights, parameters.height_percentile)
    speaker_top = np.percentile(tops, parameters.top_percentile)
    crop_height = float(np.clip(parameters.height_ratio * speaker_height, parameters.min_height_fraction, 1))
    crop_top = float(np.clip(speaker_top - parameters.headroom_fraction * crop_height, 0, 1 - crop_height))

    # An isolated detection, such as a movement in the audience, must not cause a pan.
    median_centers = median_filter(centers, 3, mode="nearest")
    is_outlier = np.abs(centers - median_centers) > parameters.max_excursion_fraction
    centers = np.where(is_outlier, median_centers, centers)

    dead_zone_width = 2 * parameters.dead_zone_fraction * crop_height  # In frame heights.
    holds: list[_Hold] = []
    for time, x in zip(times.tolist(), centers.tolist(), strict=True):
        if holds:
            extended = _Hold(holds[-1].start_time, min(holds[-1].min_x, x), max(holds[-1].max_x, x))
            if (extended.max_x - extended.min_x) * aspect_ratios[0] <= dead_zone_width:
                holds[-1] = extended
                continue
        holds.append(_Hold(time, x, x))
    keyframes = tuple((hold.start_time, round((hold.min_x + hold.max_x) / 2, 3)) for hold in holds)
    return SpeakerFraming(round(crop_height, 2), round(crop_top, 2), keyframes, parameters.pan_seconds)
