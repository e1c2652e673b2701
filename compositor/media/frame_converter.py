"""Conversion of frames between bit depths, chroma subsamplings and ranges.

FFmpeg's scaler is not used: it dithers, and maps 8-bit full-range white to 937 instead of 940.
"""

from dataclasses import dataclass, replace

import av
import cv2

from compositor.imaging.color import NEUTRAL_CHROMA
from compositor.media.color_tags import COLOR_RANGE_FULL
from compositor.media.frame import Frame, Planes, get_plane_views
from compositor.media.pixel_format import WORKING_FORMAT, PixelFormat

# In 8-bit code values.
LIMITED_BLACK_LEVEL = 16
LIMITED_LUMA_EXCURSION = 219
LIMITED_CHROMA_EXCURSION = 224


@dataclass(frozen=True)
class FrameConverter:
    """Converts frames that have `color_range`. The matrix, primaries and transfer function are kept."""

    color_range: int  # FFmpeg's code for the range of the frames that are passed in.

    def convert_frame(self, frame: Frame, pixel_format: PixelFormat, color_range: int | None = None) -> Frame:
        """Return `frame` converted to `pixel_format` and `color_range`, or itself if it has both already.

        `color_range` is `COLOR_RANGE_LIMITED` or `COLOR_RANGE_FULL`. None keeps the input's range.
        """
        color_range = color_range or self.color_range
        if (frame.pixel_format, self.color_range) == (pixel_format, color_range):
            return frame
        av_frame = self._create_frame(frame.get_planes(), frame.pixel_format, pixel_format, color_range)
        return replace(frame, av_frame=av_frame, pixel_format=pixel_format)

    def convert_planes(self, planes: Planes, pixel_format: PixelFormat) -> Planes:
        """Convert `planes` from `WORKING_FORMAT` to `pixel_format`. They are not copied if that is equal."""
        if pixel_format == WORKING_FORMAT:
            return planes
        av_frame = self._create_frame(planes, WORKING_FORMAT, pixel_format, self.color_range)
        return get_plane_views(av_frame, pixel_format.dtype)

    def _create_frame(
        self, planes: Planes, source_format: PixelFormat, target_format: PixelFormat, target_range: int
    ) -> av.VideoFrame:
        """Return a new frame of `planes`, converted to `target_format` and the range `target_range`."""
        height, width = planes[0].shape
        av_frame = av.VideoFrame(width, height, target_format.name)
        target_planes = get_plane_views(av_frame, target_format.dtype)
        depth = cv2.CV_8U if target_format.bit_depth == 8 else cv2.CV_16U
        for index, (source, target) in enumerate(zip(planes, target_planes, strict=True)):
            source_zero, source_excursion = _get_levels(source_format, self.color_range, is_chroma=index > 0)
            target_zero, target_excursion = _get_levels(target_format, target_range, is_chroma=index > 0)
            gain = target_excursion / source_excursion
            scaled = cv2.addWeighted(source, gain, source, 0, target_zero - gain * source_zero, dtype=depth)
            cv2.resize(scaled, target.shape[::-1], target)
        return av_frame


def _get_levels(pixel_format: PixelFormat, color_range: int, is_chroma: bool) -> tuple[int, int]:
    """Return the code value of black or of neutral chroma, and the nominal excursion in code values.

    For example, 8-bit limited-range luma gives (16, 219).
    """
    scale = pixel_format.code_scale
    is_full_range = color_range == COLOR_RANGE_FULL
    if is_chroma:
        return (
            NEUTRAL_CHROMA * scale,
            pixel_format.max_code if is_full_range else LIMITED_CHROMA_EXCURSION * scale,
        )
    if is_full_range:
        return 0, pixel_format.max_code
    return LIMITED_BLACK_LEVEL * scale, LIMITED_LUMA_EXCURSION * scale
