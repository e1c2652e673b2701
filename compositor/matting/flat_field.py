"""The flat field of a screen: its vignetting and hot spots, as a gain that holds for every page."""

from dataclasses import dataclass

import numpy as np

from compositor.imaging.filters import apply_gaussian_blur
from compositor.numeric.arrays import FloatImage, Vector
from compositor.plan.model import FLAT_FIELD_SIZE, FLAT_FIELD_UNIT, Calibration


@dataclass(frozen=True)
class FlatFieldParameters:
    """Settings of `combine_gain_fields`. Its cells are those of `FLAT_FIELD_SIZE`."""

    min_support_fraction: float = 0.3  # Of inliers, for a cell of one page's field to count.
    min_field_count: int = 3
    min_cell_value_count: int = 2
    fill_sigma_cells: float = 2.5


def combine_gain_fields(fields: list[FloatImage], parameters: FlatFieldParameters) -> bytes:
    """Return the median of `fields`, with NaN gaps interpolated, as uint8 in which `FLAT_FIELD_UNIT` is 1.

    With fewer than `min_field_count` fields, the result is empty.
    """
    if len(fields) < parameters.min_field_count:
        return b""
    stack = np.ma.masked_invalid(fields)
    median = np.ma.median(stack, 0).filled(0)
    is_known = stack.count(0) >= parameters.min_cell_value_count
    sums = apply_gaussian_blur(median * is_known, parameters.fill_sigma_cells)
    weights = apply_gaussian_blur(is_known.astype(np.float32), parameters.fill_sigma_cells)
    gain = np.where(is_known, median, (sums + 0.01) / (weights + 0.01))
    return np.rint(gain * FLAT_FIELD_UNIT).clip(1, 255).astype(np.uint8).tobytes()


def get_flat_field(calibration: Calibration | None, background: Vector) -> FloatImage | None:
    """Return the gain field for a page whose (3,) signal is mostly `background`, if one is calibrated."""
    data = calibration and (calibration.light_field if background.mean() > 0.5 else calibration.dark_field)
    if not data:
        return None
    codes = np.frombuffer(data, np.uint8).reshape(*FLAT_FIELD_SIZE[::-1], 3)
    return codes.clip(1) / np.float32(FLAT_FIELD_UNIT)
