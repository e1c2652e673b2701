"""The exact frame at which an element appears, between two samples."""

from contextlib import closing
from dataclasses import dataclass, replace

import cv2
import numpy as np

from compositor.imaging.color import compute_luma
from compositor.matting.sampling import PlateGeometry, rectify_frame
from compositor.media.decode.video_reader import VideoReader
from compositor.numeric.arrays import FloatImage, Mask
from compositor.numeric.robust import select_median
from compositor.plan.model import Position


@dataclass(frozen=True)
class RevealParameters:
    """Settings of `find_reveal_time`."""

    min_change_fraction: float = 0.5  # Of a region's largest change: the cells that are compared.
    match_fraction: float = 0.35  # Of a cell's change: within this of either plate, it matches that plate.
    min_matching_fraction: float = 0.3  # Of a region's cells. With fewer, it is occluded.


def find_reveal_time(
    video: VideoReader,
    position: Position,
    geometry: PlateGeometry,
    times: tuple[float, float],
    before: FloatImage,
    after: FloatImage,
    regions: list[Mask],
    parameters: RevealParameters,
) -> float:
    """Return the time within `times` from which all `regions` look like `after`.

    `before` and `after` are the RGB plates, and `regions` masks, at the grid size. `times` is (start, end) in
    seconds, and the result is the end if a region's change is not observed.
    """
    old = compute_luma(before)
    new = compute_luma(after)
    old *= select_median((new + 1) / (old + 1))
    change = np.abs(new - old)
    masks = [
        region & (change > parameters.min_change_fraction * change[region].max())
        for region in regions
        if region.any()
    ]
    coarse = replace(geometry, scale=2)
    reveal_times: list[float | None] = [None] * len(masks)
    with closing(video.read_frames(times[0])) as frames:
        for frame in frames:
            if frame.time >= times[1]:
                break
            luma = compute_luma(rectify_frame(frame, video.color_space, position, coarse, None).grid)
            luma *= select_median(cv2.divide(new + 1, luma + 1)[::4, ::4])
            for index, mask in enumerate(masks):
                old_count, new_count = (
                    np.count_nonzero(
                        np.abs(luma[mask] - plate[mask]) < parameters.match_fraction * change[mask]
                    )
                    for plate in (old, new)
                )
                if max(old_count, new_count) > parameters.min_matching_fraction * np.count_nonzero(mask):
                    reveal_times[index] = (
                        None if old_count >= new_count else reveal_times[index] or frame.time
                    )
    return max((time or times[1] for time in reveal_times), default=times[1])
