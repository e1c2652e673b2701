"""Conversions between Y'CbCr, R'G'B' and linear light."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from compositor.imaging.gamut import Gamut
from compositor.numeric.arrays import Array, ByteImage, FloatImage, Matrix, Real
from compositor.numeric.jit import compile_kernel

Pixel = tuple[Real, Real, Real]
"""The three channel values of one pixel, in a kernel."""

GAMMA = 2.2
NEUTRAL_CHROMA = 128  # The 8-bit Cb and Cr of gray.
MIN_LINEAR_LIGHT = np.float32(1e-6)  # Keeps the base of the gamma curve positive.
AMBIENT_LIGHT_FRACTION = 0.15  # Typical ambient light on a screen, relative to the projector's white.
RGB_TO_OPPONENT = np.array([[0.3, 0.59, 0.11], [-0.17, -0.33, 0.5], [0.5, -0.42, -0.08]], np.float32)
"""From R'G'B' to luma and two color differences, for distances that do not depend on the video's matrix."""

_LINEAR_LIGHT_TABLE = ((np.arange(256) / 255) ** GAMMA).astype(np.float32)


@dataclass(frozen=True)
class ColorSpace:
    """The Y'CbCr matrix, range, chroma siting and gamut of a video. The default is limited-range BT.709.

    Both R'G'B' and Y'CbCr are in 8-bit code values.
    """

    red_weight: float = 0.2126  # The luma coefficient Kr.
    blue_weight: float = 0.0722  # The luma coefficient Kb.
    full_range: bool = False
    # The (x, y) offset of the first chroma sample from the center of the first luma sample, in luma pixels.
    chroma_site: tuple[float, float] = (0.0, 0.5)
    wide_gamut: Gamut | None = None  # None if the primaries are those of sRGB.

    def convert_from_srgb(self, image: Array) -> Array:
        """Return the (rows, columns, 3) sRGB `image`, such as a page, as this video's R'G'B'."""
        return self.wide_gamut.convert_from_srgb(image) if self.wide_gamut else image

    def convert_to_srgb(self, image: Array) -> Array:
        """Return the (rows, columns, 3) `image`, in this video's R'G'B', as sRGB."""
        return self.wide_gamut.convert_to_srgb(image) if self.wide_gamut else image

    @property
    def output_chroma_site(self) -> tuple[float, float]:
        """The chroma site at which an inserted page is sampled: midway between `chroma_site` and the center.

        Many decoders assume centered chroma. The midpoint is at most a quarter pixel off in either kind.
        """
        return (self.chroma_site[0] + 0.5) / 2, (self.chroma_site[1] + 0.5) / 2

    @cached_property
    def rgb_to_yuv(self) -> Matrix:
        """The (3, 4) affine matrix from R'G'B' to Y'CbCr, for `cv2.transform`."""
        luma_row = np.array([self.red_weight, 1 - self.red_weight - self.blue_weight, self.blue_weight])
        cb_row = (np.array([0, 0, 1]) - luma_row) / (2 - 2 * self.blue_weight)
        cr_row = (np.array([1, 0, 0]) - luma_row) / (2 - 2 * self.red_weight)
        black_level = 0 if self.full_range else 16
        luma_scale = 1.0 if self.full_range else 219 / 255
        chroma_scale = 1.0 if self.full_range else 224 / 255
        rows = [luma_row * luma_scale, cb_row * chroma_scale, cr_row * chroma_scale]
        return np.c_[rows, [black_level, 128, 128]]

    @cached_property
    def yuv_to_rgb(self) -> Matrix:
        """The (3, 4) affine matrix from Y'CbCr to R'G'B', for `cv2.transform`."""
        return np.linalg.inv(np.vstack([self.rgb_to_yuv, [0, 0, 0, 1]]))[:3]


def decode_gamma(image: ByteImage) -> FloatImage:
    """Convert uint8 code values to linear light from 0 to 1, by a power law of `GAMMA`."""
    return cv2.LUT(image, _LINEAR_LIGHT_TABLE)


def encode_gamma(light: FloatImage) -> FloatImage:
    """Convert linear `light` to code values. 1 maps to 255, and higher values are not clipped."""
    return cv2.pow(np.maximum(light, MIN_LINEAR_LIGHT), 1 / GAMMA) * np.float32(255)


def encode_with_ambient_light(light: FloatImage) -> FloatImage:
    """Convert a page's linear `light` to code values on a screen, with black raised by ambient light."""
    return encode_gamma(light + np.float32(AMBIENT_LIGHT_FRACTION))


def compute_luma(rgb: FloatImage) -> FloatImage:
    """Return the (rows, columns) luma of (rows, columns, 3) R'G'B' code values, with BT.601 weights."""
    return cv2.transform(rgb, RGB_TO_OPPONENT[:1]).reshape(rgb.shape[:2])


def compute_channel_max(image: Array) -> Array:
    """Return the (rows, columns) maximum over the channels of a (rows, columns, 3) `image`."""
    first, second, third = cv2.split(image)
    return np.maximum(np.maximum(first, second), third)


@compile_kernel
def transform_channel(matrix: Matrix, row: int, pixel: Pixel) -> Real:
    """Return element `row` of `matrix[:, :3] @ pixel`, for use inside other kernels."""
    return matrix[row, 0] * pixel[0] + matrix[row, 1] * pixel[1] + matrix[row, 2] * pixel[2]
