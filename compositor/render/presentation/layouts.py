"""The side-by-side, picture-in-picture and slides-only layouts: the page and the speaker on a new canvas."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from compositor.imaging.geometry import Size
from compositor.media.decode.video_reader import VideoReader
from compositor.media.frame import Frame, Planes, crop_planes
from compositor.numeric.arrays import Plane
from compositor.options import Layout
from compositor.render.presentation.speaker_framing import SpeakerFraming

MIN_AREA_SIDE_PIXELS = 16


@dataclass(frozen=True)
class LayoutParameters:
    """The design of the layouts. Fractions are of the canvas width."""

    background_rgb: tuple[int, int, int] = (16, 17, 20)
    margin_fraction: float = 0.0125
    speaker_width_fraction: float = 0.25  # In the side-by-side layout.
    inset_width_fraction: float = 0.16  # In the picture-in-picture layout.
    inset_aspect_ratio: float = 1.0
    inset_zoom_ratio: float = 1.35  # The small inset shows the speaker from the waist up.
    max_unfiltered_downscale_ratio: float = 1.3  # A speaker crop that shrinks more is prefiltered,
    prefilter_sigma_pixels: float = 0.35  # with this sigma in output pixels.


DEFAULT_LAYOUT_PARAMETERS = LayoutParameters()


class CanvasArea(NamedTuple):
    """A rectangle in pixels. The values are even, as 4:2:0 chroma requires."""

    left: int
    top: int
    width: int
    height: int

    @classmethod
    def round_to_even(cls, left: float, top: float, width: float, height: float) -> CanvasArea:
        """Return the area with each value rounded to the nearest even number."""
        return cls(*(2 * round(value / 2) for value in (left, top, width, height)))

    def fit_aspect_ratio(self, aspect_ratio: float) -> CanvasArea:
        """Return the largest area of `aspect_ratio` that is centered within this one."""
        fitted = self.round_to_even(
            0, 0, min(self.width, self.height * aspect_ratio), min(self.height, self.width / aspect_ratio)
        )
        return self.round_to_even(
            self.left + (self.width - fitted.width) / 2,
            self.top + (self.height - fitted.height) / 2,
            max(MIN_AREA_SIDE_PIXELS, fitted.width),
            max(MIN_AREA_SIDE_PIXELS, fitted.height),
        )

    def crop_frame(self, frame: Frame) -> Planes:
        """Return views of the planes of `frame` within this area."""
        return crop_planes(frame.get_planes(), *self)


class LayoutCanvas:
    """Composes output frames of `size` in one layout."""

    def __init__(
        self,
        layout: Layout,
        size: Size,
        video: VideoReader,
        framing: SpeakerFraming | None,
        parameters: LayoutParameters = DEFAULT_LAYOUT_PARAMETERS,
    ) -> None:
        """Store the layout's settings. A `framing` of None gives a centered, full-height speaker crop."""
        self._layout = layout
        self._size = size
        self._parameters = parameters
        self._margin_pixels = parameters.margin_fraction * size[0]
        self._speaker_width_fraction = (
            parameters.speaker_width_fraction if layout == "side-by-side" else parameters.inset_width_fraction
        )
        self._framing = framing or SpeakerFraming()
        self._is_speaker_detected = self._framing != SpeakerFraming()
        self._pixel_aspect_ratio = float(video.normalizer.pixel_aspect_ratio)
        self._background_yuv = (video.color_space.rgb_to_yuv @ [*parameters.background_rgb, 1]).round()

    def get_page_area(self, aspect_ratio: float) -> CanvasArea:
        """Return the area of the output frame for a page whose width over height is `aspect_ratio`."""
        width, height = self._size
        if self._layout == "slides-only":
            return CanvasArea(0, 0, width, height).fit_aspect_ratio(aspect_ratio)
        # The speaker has a separate column, because a page, a pen or a pointer may use any corner.
        margin = self._margin_pixels
        page_width = width * (1 - self._speaker_width_fraction) - 3 * margin
        available_area = CanvasArea.round_to_even(margin, margin, page_width, height - 2 * margin)
        return available_area.fit_aspect_ratio(aspect_ratio)

    def compose_page(self, frame: Frame, page: Planes, page_area: CanvasArea) -> Frame:
        """Return a new frame with `page` in `page_area`, and the layout's speaker crop of `frame`.

        `page` has the size of `page_area`, and the pixel format of `frame`.
        """
        canvas = frame.create_blank(self._size, self._background_yuv)
        for target, page_plane in zip(page_area.crop_frame(canvas), page, strict=True):
            target[:] = page_plane
        parameters = self._parameters
        width, _ = self._size
        left = width * (1 - self._speaker_width_fraction) - self._margin_pixels
        speaker_width = width * self._speaker_width_fraction
        if self._layout == "side-by-side":
            speaker_area = CanvasArea.round_to_even(left, page_area.top, speaker_width, page_area.height)
            zoom_ratio = 1.0
        elif self._layout == "picture-in-picture":
            inset = CanvasArea.round_to_even(
                left, 0, speaker_width, speaker_width / parameters.inset_aspect_ratio
            )
            speaker_area = inset._replace(top=page_area.top + page_area.height - inset.height)
            zoom_ratio = parameters.inset_zoom_ratio if self._is_speaker_detected else 1.0
        else:
            return canvas

        aspect_ratio = speaker_area.width / speaker_area.height / self._pixel_aspect_ratio
        center_x = self._framing.get_center_x(frame.time)
        x_factor, y_factor = frame.pixel_format.subsampling
        chroma_ratio = aspect_ratio * y_factor / x_factor  # A 4:2:2 chroma sample is not square.
        ratios = aspect_ratio, chroma_ratio, chroma_ratio
        for source, target, ratio in zip(
            frame.get_planes(), speaker_area.crop_frame(canvas), ratios, strict=True
        ):
            target[:] = self._crop_speaker(source, target.shape[::-1], ratio, center_x, zoom_ratio)
        return canvas

    def compose_camera(self, frame: Frame) -> Frame:
        """Return a new frame with all of `frame` letterboxed, for when there is no page to show."""
        canvas = frame.create_blank(self._size, self._background_yuv)
        aspect_ratio = frame.av_frame.width / frame.av_frame.height * self._pixel_aspect_ratio
        area = CanvasArea(0, 0, *self._size).fit_aspect_ratio(aspect_ratio)
        frame.resize_into(area.crop_frame(canvas))
        return canvas

    def _crop_speaker(
        self, plane: Plane, size: Size, aspect_ratio: float, center_x: float, zoom_ratio: float
    ) -> Plane:
        """Return the speaker's crop of `plane`, resized to `size`.

        `aspect_ratio` is the crop's in samples of `plane`, and `center_x` is a fraction of the frame width.
        `zoom_ratio` divides its height. It has sub-pixel precision, so that a slow pan does not judder.
        """
        row_count, column_count = plane.shape
        height = min(self._framing.height_fraction * row_count / zoom_ratio, column_count / aspect_ratio)
        width = height * aspect_ratio
        left = np.clip(center_x * column_count - width / 2, 0, column_count - width)
        top = self._framing.top_fraction * row_count
        x, y = int(left), int(top)
        crop = plane[y : int(top + height) + 2, x : int(left + width) + 2]
        scales = np.array([width, height]) / size
        if scales[1] > self._parameters.max_unfiltered_downscale_ratio:
            crop = cv2.GaussianBlur(crop, (0, 0), self._parameters.prefilter_sigma_pixels * scales[1])
        output_to_crop = np.c_[np.diag(scales), (left - x, top - y) + (scales - 1) / 2]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(crop, output_to_crop, size, None, flags, cv2.BORDER_REPLICATE)
