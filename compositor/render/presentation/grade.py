"""The color grade: a gamma curve that brightens a dark room, and a room-light tint for the page."""

from dataclasses import dataclass

import cv2
import numpy as np

from compositor.imaging.color import NEUTRAL_CHROMA, RGB_TO_OPPONENT, ColorSpace
from compositor.media.frame import Planes
from compositor.media.pixel_format import PixelFormat
from compositor.numeric.arrays import Matrix, Plane, Vector
from compositor.options import Options
from compositor.render.compositing.layer import IDENTITY_COLOR_TRANSFORM
from compositor.render.presentation.scene_statistics import SceneStatistics


@dataclass(frozen=True)
class GradeParameters:
    """The limits of the grade. Lumas are full-range code values."""

    target_median_luma: float = 90.0
    min_gamma: float = 0.6  # A stronger curve mostly amplifies noise.
    # The screen's measured white and black are clamped to these, so that the tinted page stays readable.
    min_white_luma: float = 170.0
    max_black_luma: float = 90.0


DEFAULT_GRADE_PARAMETERS = GradeParameters()


class ColorGrade:
    """Applies `options.lift`, which brightens the frame, and `options.room_light`, which tints the pages."""

    def __init__(
        self,
        scene: SceneStatistics,
        options: Options,
        color_space: ColorSpace,
        pixel_format: PixelFormat,
        parameters: GradeParameters = DEFAULT_GRADE_PARAMETERS,
    ) -> None:
        """Compute the gamma, the saturation gain `gamma ** -0.5`, and their lookup tables for `pixel_format`.

        With `options.lift`, the gamma maps `scene.median_luma` to `target_median_luma`, limited to between
        `min_gamma` and 1. Without it, the gamma is 1. `options.room_light` is the weight, from 0 to 1, of
        `scene.screen_colors` in a page's black and white.
        """
        self._screen_colors = scene.screen_colors
        self._tint_weight = options.room_light
        self._color_space = color_space
        self._parameters = parameters
        self._black_level = color_space.rgb_to_yuv[0, 3]
        self._luma_range = 255 * color_space.rgb_to_yuv[0, :3].sum()

        target_luma = parameters.target_median_luma
        target_gamma = np.log(target_luma / 255) / np.log(np.clip(scene.median_luma, 1, target_luma) / 255)
        self._gamma = max(parameters.min_gamma, target_gamma) if options.lift else 1.0
        self._saturation = self._gamma**-0.5
        codes = np.arange(pixel_format.max_code + 1) / pixel_format.code_scale
        self._luma_table = _quantize_curve(self._apply_gamma(codes, self._gamma), pixel_format)
        self._chroma_table = _quantize_curve(
            NEUTRAL_CHROMA + (codes - NEUTRAL_CHROMA) * self._saturation, pixel_format
        )

    def brighten_frame(self, planes: Planes) -> None:
        """Apply the gamma curve and its saturation gain to `planes` in place."""
        if self._gamma < 1:
            tables = self._luma_table, self._chroma_table, self._chroma_table
            for plane, table in zip(planes, tables, strict=True):
                plane[:] = (
                    cv2.LUT(plane, table) if plane.dtype == np.uint8 else table.take(plane, mode="clip")
                )

    def compute_page_transform(self, screen_index: int) -> Matrix:
        """Return the (3, 4) Y'CbCr transform to apply to a screen's page before `brighten_frame`.

        It adds the room-light tint, and inverts the brightening of the page's black and white.
        """
        if not self._tint_weight and self._gamma == 1:
            return IDENTITY_COLOR_TRANSFORM
        # Each array of colors has two rows: black and white.
        observed_rgb = np.array(self._screen_colors[screen_index])
        lumas = (observed_rgb @ RGB_TO_OPPONENT[0]).clip(1)
        clamped_lumas = np.array(
            [min(lumas[0], self._parameters.max_black_luma), max(lumas[1], self._parameters.min_white_luma)]
        )
        observed_rgb *= (clamped_lumas / lumas)[:, None]
        page_rgb = np.array([[0.0], [255.0]])
        tinted_rgb = page_rgb + self._tint_weight * (observed_rgb.clip(0, 255) - page_rgb)

        # Invert the brightening, which is applied to the page along with the rest of the frame.
        rgb_to_yuv = self._color_space.rgb_to_yuv
        yuv_to_rgb = self._color_space.yuv_to_rgb
        tinted_yuv = np.c_[tinted_rgb, [1, 1]] @ rgb_to_yuv.T
        luma = self._apply_gamma(tinted_yuv[:, 0], 1 / self._gamma)
        chroma = NEUTRAL_CHROMA + (tinted_yuv[:, 1:] - NEUTRAL_CHROMA) / self._saturation
        black, white = np.c_[luma, chroma, [1, 1]] @ yuv_to_rgb.T
        rgb_transform = np.vstack([np.c_[np.diag((white - black) / 255), black], [0, 0, 0, 1]])
        return rgb_to_yuv @ rgb_transform @ np.vstack([yuv_to_rgb, [0, 0, 0, 1]])

    def _apply_gamma(self, luma: Vector, gamma: float) -> Vector:
        """Raise `luma` code values to the power `gamma`, keeping the video's black and white fixed."""
        normalized = ((luma - self._black_level) / self._luma_range).clip(0)
        return self._black_level + self._luma_range * normalized**gamma


def _quantize_curve(curve: Vector, pixel_format: PixelFormat) -> Plane:
    """Return `curve`, in fractional 8-bit code values, as a lookup table of `pixel_format` code values."""
    return (curve * pixel_format.code_scale).round().clip(0, pixel_format.max_code).astype(pixel_format.dtype)
