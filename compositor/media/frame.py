"""A decoded video frame, and NumPy views of its planes."""

import gc
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import av
import cv2
import numpy as np

from compositor.imaging.filters import downsample_plane
from compositor.imaging.geometry import Size
from compositor.media.pixel_format import WORKING_FORMAT, PixelFormat
from compositor.numeric.arrays import Array, ByteImage, Plane
from compositor.plan.issues import IssueKind

Planes = tuple[Plane, Plane, Plane]
"""Y', Cb and Cr. Row padding can make them strided.

In `WORKING_FORMAT` they are uint8, and Cb and Cr have half the height and width of Y'.
"""


def get_plane_views(av_frame: av.VideoFrame, dtype: type = np.uint8) -> Planes:
    """Return (rows, columns) views of the Y', Cb and Cr of `av_frame`. Use `dtype` uint16 above 8 bits."""

    def get_view(plane: av.video.plane.VideoPlane) -> Array:
        padded_rows = np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)
        return padded_rows.view(dtype)[: plane.height, : plane.width]

    luma, cb, cr = map(get_view, av_frame.planes)
    return luma, cb, cr


def crop_planes(planes: Planes, left: int, top: int, width: int, height: int) -> Planes:
    """Return views of `planes` within a box. Its position and size are even numbers of luma pixels."""
    luma, cb, cr = planes
    y_factor, x_factor = (
        1 if side == chroma_side else 2 for side, chroma_side in zip(luma.shape, cb.shape, strict=True)
    )
    chroma_box = np.s_[
        top // y_factor : (top + height) // y_factor, left // x_factor : (left + width) // x_factor
    ]
    return luma[top : top + height, left : left + width], cb[chroma_box], cr[chroma_box]


class RegionOfInterest(NamedTuple):
    """A static region of a frame that the encoder should quantize more finely."""

    box: tuple[int, int, int, int]  # Left, top, width and height, in pixels.
    content_id: Hashable  # Compares unequal between frames whenever the region's content changes.


@dataclass(frozen=True)
class Frame:
    """An upright, progressive frame of even width and height.

    Attributes:
        time: When its display starts, in seconds, rounded to the microsecond.
        end: When its display ends, likewise.
        pts: `time` exactly, in the video's time base.
        duration_ticks: `end - time` exactly, in the video's time base.
        decode_error: Whether the recording is damaged or truncated at this frame.
        pixel_format: That of `av_frame`. It is `WORKING_FORMAT` unless the reader was asked for another.
    """

    av_frame: av.VideoFrame
    time: float
    end: float
    pts: int = 0
    duration_ticks: int = 1
    decode_error: IssueKind | None = None
    regions_of_interest: tuple[RegionOfInterest, ...] = ()
    pixel_format: PixelFormat = WORKING_FORMAT

    def get_planes(self) -> Planes:
        """Return views for reading only. The decoder may still use their memory as a reference frame."""
        return get_plane_views(self.av_frame, self.pixel_format.dtype)

    def get_writable_planes(self) -> Planes:
        """Return views to modify in place. The pixels are copied first if the decoder still uses them."""
        try:
            self.av_frame.make_writable()
        except BufferError:  # Compiling a Numba kernel leaves its caller's views in a reference cycle.
            gc.collect()
            self.av_frame.make_writable()
        return self.get_planes()

    def create_blank(self, size: Size, yuv: Iterable[float] = ()) -> Frame:
        """Return a new frame of `size` with the same timing, filled with `yuv` or else uninitialized.

        `size` is (width, height). `yuv` is three 8-bit code values: Y', Cb and Cr.
        """
        frame = replace(self, av_frame=av.VideoFrame(*size, self.pixel_format.name))
        for plane, value in zip(frame.get_planes(), yuv, strict=False):
            plane[:] = value * self.pixel_format.code_scale
        return frame

    def copy(self) -> Frame:
        """Return a frame with its own copy of the pixels."""
        return self.resize((self.av_frame.width, self.av_frame.height))

    def resize(self, size: Size) -> Frame:
        """Return a new frame of `size` (width, height) with the same timing."""
        frame = self.create_blank(size)
        self.resize_into(frame.get_planes())
        return frame

    def resize_into(self, planes: Planes) -> None:
        """Scale each plane of this frame to the size of the matching one of `planes`, and overwrite that.

        `planes` have this frame's bit depth, and may be views of a region of another frame.
        """
        for source, destination in zip(self.get_planes(), planes, strict=True):
            interpolation = cv2.INTER_AREA if len(destination) < len(source) else cv2.INTER_CUBIC
            cv2.resize(source, destination.shape[::-1], destination, interpolation=interpolation)
            if self.pixel_format.bit_depth > 8:  # Cubic interpolation overshoots, and uint16 has room for it.
                np.minimum(destination, self.pixel_format.max_code, out=destination)

    def to_yuv444(self, size: Size) -> ByteImage:
        """Return this 8-bit frame scaled to `size` (width, height), as uint8 (height, width, 3) Y'CbCr."""
        # Averaging blocks first prevents the bilinear resize from aliasing.
        planes = (downsample_plane(plane, max(1, plane.shape[1] // size[0])) for plane in self.get_planes())
        return cv2.merge([cv2.resize(plane, size) for plane in planes]).astype(np.uint8)
