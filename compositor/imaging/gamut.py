"""Conversion of R'G'B' between the primaries of sRGB, which are those of BT.709, and a wider gamut."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from compositor.numeric.arrays import Array, FloatImage, Matrix

Primaries = tuple[tuple[float, float], ...]
"""The CIE 1931 (x, y) chromaticities of red, green and blue."""

SRGB_PRIMARIES = ((0.64, 0.33), (0.3, 0.6), (0.15, 0.06))
BT2020_PRIMARIES = ((0.708, 0.292), (0.17, 0.797), (0.131, 0.046))
P3_PRIMARIES = ((0.68, 0.32), (0.265, 0.69), (0.15, 0.06))
NTSC_1953_PRIMARIES = ((0.67, 0.33), (0.21, 0.71), (0.14, 0.08))
FILM_PRIMARIES = ((0.681, 0.319), (0.243, 0.692), (0.145, 0.049))
D65_WHITE = (0.3127, 0.329)

DISPLAY_GAMMA = 2.4  # ITU-R BT.1886. The power segment of the sRGB curve has the same exponent.
# The sRGB curve of IEC 61966-2-1.
SRGB_OFFSET = 0.055
SRGB_LINEAR_SLOPE = 12.92
SRGB_MAX_LINEAR_SIGNAL = 0.04045


@dataclass(frozen=True)
class Gamut:
    """A video's primaries and transfer function. Conversions keep white as white, as in ITU-R BT.2087."""

    primaries: Primaries
    has_srgb_transfer: bool = False  # Otherwise the display follows BT.1886.

    @cached_property
    def from_srgb_matrix(self) -> Matrix:
        """The (3, 3) matrix from linear light with the sRGB primaries to linear light in this gamut."""
        return np.linalg.solve(_compute_rgb_to_xyz(self.primaries), _compute_rgb_to_xyz(SRGB_PRIMARIES))

    def convert_from_srgb(self, image: Array) -> Array:
        """Return the sRGB `image` in this gamut. Both are (rows, columns, 3) 8-bit codes of one dtype.

        Only the primaries change: this gamut's transfer function is used to decode and to encode.
        """
        return self._transform_light(image, self.from_srgb_matrix)

    def convert_to_srgb(self, image: Array) -> Array:
        """Return the inverse of `convert_from_srgb`. Colors outside sRGB are clipped."""
        return self._transform_light(image, np.linalg.inv(self.from_srgb_matrix))

    def _transform_light(self, image: Array, matrix: Matrix) -> Array:
        """Apply the (3, 3) `matrix` in linear light to 8-bit R'G'B' codes. Only uint8 input is rounded."""
        light = self._decode_signal((image / np.float32(255)).clip(0, 1))
        codes = 255 * self._encode_light(cv2.transform(light, matrix).clip(0, 1))
        return codes.round().astype(np.uint8) if image.dtype == np.uint8 else codes

    def _decode_signal(self, signal: FloatImage) -> FloatImage:
        """Convert a nonlinear `signal` to linear light, both from 0 to 1."""
        if not self.has_srgb_transfer:
            return signal**DISPLAY_GAMMA
        power_segment = ((signal + SRGB_OFFSET) / (1 + SRGB_OFFSET)) ** DISPLAY_GAMMA
        return np.where(signal <= SRGB_MAX_LINEAR_SIGNAL, signal / SRGB_LINEAR_SLOPE, power_segment)

    def _encode_light(self, light: FloatImage) -> FloatImage:
        """Convert linear `light` to a nonlinear signal, both from 0 to 1."""
        root = light ** (1 / DISPLAY_GAMMA)
        if not self.has_srgb_transfer:
            return root
        linear_segment = light * SRGB_LINEAR_SLOPE
        power_segment = (1 + SRGB_OFFSET) * root - SRGB_OFFSET
        return np.where(linear_segment <= SRGB_MAX_LINEAR_SIGNAL, linear_segment, power_segment)


def _compute_rgb_to_xyz(primaries: Primaries) -> Matrix:
    """Return the (3, 3) matrix from linear RGB to CIE XYZ, which maps (1, 1, 1) to `D65_WHITE`."""
    *columns, white = ((x / y, 1, (1 - x - y) / y) for x, y in (*primaries, D65_WHITE))
    unscaled = np.transpose(columns)
    return unscaled * np.linalg.solve(unscaled, white)
