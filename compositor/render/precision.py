"""Transfer of 8-bit 4:2:0 rendering results to a frame that has more bit depth or chroma resolution.

Only what rendering replaced is transferred, so the rest of the frame keeps the source's samples.
"""

from collections.abc import Iterable

import cv2
import numpy as np

from compositor.media.frame import Frame
from compositor.media.frame_converter import FrameConverter
from compositor.render.compositing.cpu_backend import find_composited_quads
from compositor.render.compositing.layer import SlideLayer


def copy_layers(
    frame: Frame, composited_frame: Frame, layers: Iterable[SlideLayer], converter: FrameConverter
) -> None:
    """Copy the pixels that `layers` replaced from `composited_frame` into `frame`, in place.

    The frames have the same size. `converter` converts the pixels to the format of `frame`.
    """
    source_planes = converter.convert_frame(composited_frame, frame.pixel_format).get_planes()
    target_planes = frame.get_writable_planes()
    for layer in layers:
        quad_mask = find_composited_quads(layer).view(np.uint8)
        crop_planes = layer.region.crop_planes
        for source, target in zip(crop_planes(source_planes), crop_planes(target_planes), strict=True):
            mask = cv2.resize(quad_mask, target.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
            np.copyto(target, source, where=mask.view(bool))


def add_filter_difference(frame: Frame, filtered_frame: Frame, converter: FrameConverter) -> None:
    """Add to `frame`, in place, the change that a filter such as the denoiser made to `filtered_frame`.

    `filtered_frame` is a filtered copy of `frame` in a pixel format with less precision.
    """
    unfiltered_frame = converter.convert_frame(frame, filtered_frame.pixel_format)
    unfiltered_planes = converter.convert_frame(unfiltered_frame, frame.pixel_format).get_planes()
    filtered_planes = converter.convert_frame(filtered_frame, frame.pixel_format).get_planes()
    planes = zip(frame.get_writable_planes(), unfiltered_planes, filtered_planes, strict=True)
    for plane, unfiltered, filtered in planes:
        plane[:] = (plane.astype(np.int16) + filtered - unfiltered).clip(0, frame.pixel_format.max_code)
