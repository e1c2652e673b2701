"""Color likelihoods that tell a cast shadow from the body beside it.

A shadow is screen that only the room's light reaches, so its umbra has one color, close to that of the screen
outside the page. Its penumbra lies on the line from that color to the lit screen's. A body may have any
colors, so those are counted in a histogram. All colors are luma and two chromas, divided by their tolerances.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from compositor.imaging.color import RGB_TO_OPPONENT
from compositor.imaging.filters import compute_local_range
from compositor.imaging.morphology import dilate_image, find_bounding_box
from compositor.matting.residual import Exposure
from compositor.numeric.arrays import Array, FloatImage, Indices, Mask, Matrix, Vector
from compositor.numeric.jit import compile_kernel

HISTOGRAM_SHAPE = (48, 16, 16)
# A bin is one tolerance wide. The umbra's color lies between bins, so that the histogram of a noiseless
# shadow is no sharper than the shadow's model.
HISTOGRAM_ORIGIN = (15.5, 7.5, 7.5)


@dataclass(frozen=True)
class ShadowColorParameters:
    """A tolerance is a fraction of the unlit screen's luma, plus `noise_sigmas` of the frame's noise."""

    luma_tolerance_fraction: float = 0.045
    chroma_tolerance_fraction: float = 0.005
    noise_sigmas: float = 1.7
    brightness_range: tuple[float, float] = (0.85, 1.12)  # Light from the lit screen brightens a shadow.
    max_hue_tolerances: float = 2.0
    max_hue_shift_fraction: float = 0.017  # Of the unlit screen's luma: from its chroma to the umbra's.
    min_umbra_cells: int = 6
    max_even_tolerances: float = 1.5  # The local range of luma in an even area.
    umbra_luma_tolerances: float = 1.4
    sigma_tolerances: float = 0.65
    penumbra_cells: int = 7
    penumbra_sigma_fraction: float = 0.15  # Of the lit screen's luma: the chroma error half way up an edge.
    even_penumbra_probability: float = 0.1  # Gray clothes have a penumbra's colors, but are even.
    inner_penumbra_probability: float = 0.02  # Further than `penumbra_cells` from the open screen.
    min_density: float = 1e-4  # Of a color that the histogram has not counted.
    strip_weight: float = 0.5  # Of a strip's own histogram, against that of all strips.
    max_log_ratio: float = 6.0


@dataclass(frozen=True)
class ShadowColors:
    """One frame's colors, compared with a shadow's. The arrays are (rows, columns, ...)."""

    colors: FloatImage  # (rows, columns, 3) relative to the umbra's color.
    density: FloatImage  # The probability density of each color in a shadow.
    light_fraction: FloatImage  # Of the projector's light, if the cell is screen: from 0 to 1.
    has_umbra_luma: Mask
    is_shaded: Mask  # Whether the color lies between the umbra's and the lit screen's.


def compare_shadow_colors(
    camera: FloatImage,
    plate: FloatImage,
    foreground: Mask,
    changed: Mask,
    visible: Mask,
    surround: Vector,
    exposure: Exposure,
    parameters: ShadowColorParameters,
) -> ShadowColors:
    """Evaluate the shadow's color model in the cells of `foreground` and `changed`.

    `camera` and `plate` are R'G'B' code values, and `plate` is already exposure-compensated: `exposure`
    supplies only the noise. `surround` is the (3,) color of the unlit screen outside the page. `changed`
    masks the cells that differ from `plate`, and `visible` those that can be judged.
    """
    ambient_luma = float(RGB_TO_OPPONENT[0] @ surround)
    tolerances = _compute_tolerances(ambient_luma, exposure, parameters)
    axes = RGB_TO_OPPONENT / tolerances[:, None]
    colors = cv2.transform(camera, axes)
    is_open = visible & ~foreground
    near_open = dilate_image(is_open, parameters.penumbra_cells)
    is_even = compute_local_range(cv2.extractChannel(colors, 0), 1) < parameters.max_even_tolerances
    max_hue_shift = parameters.max_hue_shift_fraction * ambient_luma / float(tolerances[1])
    samples = colors[foreground & near_open & is_even]
    umbra_color = _estimate_umbra_color(samples, axes @ surround, max_hue_shift, parameters)
    relative_axes = np.c_[axes, -umbra_color]
    colors = cv2.transform(camera, relative_axes)

    penumbra_probability = np.ones(foreground.shape, np.float32)
    penumbra_probability[is_even & ~dilate_image(is_open, 2)] = parameters.even_penumbra_probability
    penumbra_probability[~near_open & ~dilate_image(~visible, 2)] = parameters.inner_penumbra_probability
    density, light_fraction, is_shaded = _compute_shadow_density(
        colors,
        cv2.transform(plate, relative_axes),
        foreground | changed,
        penumbra_probability,
        parameters.sigma_tolerances**2,
        parameters.penumbra_sigma_fraction,
    )
    has_umbra_luma = np.abs(colors[..., 0]) < parameters.umbra_luma_tolerances
    return ShadowColors(colors, density, light_fraction, has_umbra_luma, is_shaded)


class ColorHistogram:
    """The colors of a region over the recent frames, in `strip_count` horizontal strips of equal height.

    Hair, a shirt and trousers each dominate a strip, though hair is rare in the whole body.
    """

    def __init__(self, strip_count: int, parameters: ShadowColorParameters) -> None:
        self._parameters = parameters
        self._counts = np.zeros((strip_count, *HISTOGRAM_SHAPE), np.float32)

    def update_frame(self, frame: ShadowColors, samples: Mask, region: Mask, decay: float) -> FloatImage:
        """Multiply the counts by `decay`, count the colors in `samples`, and compare those in `region`.

        Returns the log-likelihood ratio of a shadow to the histogram in `region`, and 0 elsewhere.
        """
        parameters = self._parameters
        rows, _ = find_bounding_box(region, 0)
        strip_count = len(self._counts)
        row_strips = (np.arange(len(region)) - rows.start) * strip_count // (rows.stop - rows.start)
        self._counts *= np.float32(decay)
        self._counts += _count_colors(frame.colors, samples & region, row_strips, strip_count)

        totals = self._counts.sum((1, 2, 3), keepdims=True)
        pooled = self._counts.sum(0) / (totals.sum() + 1)
        strips = (self._counts + pooled) / (totals + 1)
        densities = pooled + np.float32(parameters.strip_weight) * (strips - pooled)
        density = _interpolate_densities(densities, frame.colors, region, row_strips)
        ratio = frame.density / (density + np.float32(parameters.min_density))
        limit = np.float32(np.exp(parameters.max_log_ratio))
        return np.log(ratio.clip(1 / limit, limit)) * region


def _compute_tolerances(ambient_luma: float, exposure: Exposure, parameters: ShadowColorParameters) -> Vector:
    """Return the float32 (3,) tolerances of luma and the two chromas, in code values.

    `ambient_luma` is that of the unlit screen. `exposure` supplies only the noise.
    """
    luma = parameters.luma_tolerance_fraction * ambient_luma + parameters.noise_sigmas * exposure.luma_noise
    chroma = (
        parameters.chroma_tolerance_fraction * ambient_luma + parameters.noise_sigmas * exposure.chroma_noise
    )
    return np.array([luma, chroma, chroma], np.float32)


def _estimate_umbra_color(
    samples: Matrix, ambient: Vector, max_hue_shift: float, parameters: ShadowColorParameters
) -> Vector:
    """Return the median of the (n, 3) `samples` that have the hue of `ambient`, or else `ambient`.

    Its chroma is within `max_hue_shift` of that hue. All values are luma and chromas in tolerances.
    """
    min_ratio, max_ratio = parameters.brightness_range
    ratio = samples[:, 0] / ambient[0]
    has_hue = np.hypot(*(samples[:, 1:] - ratio[:, None] * ambient[1:]).T) < parameters.max_hue_tolerances
    samples = samples[(ratio > min_ratio) & (ratio < max_ratio) & has_hue]
    if len(samples) <= parameters.min_umbra_cells:
        return ambient.astype(np.float32)
    color = np.median(samples[:: 1 + len(samples) // 100], 0)
    # Where no shadow is in view, the samples are clothes, whose hue the estimate must not take.
    hue = ambient[1:] * color[0] / ambient[0]
    color[1:] = color[1:].clip(hue - max_hue_shift, hue + max_hue_shift)
    return color


@compile_kernel
def _compute_shadow_density(
    colors: FloatImage,
    lit_colors: FloatImage,
    region: Mask,
    penumbra_probability: FloatImage,
    variance: float,
    penumbra_sigma_fraction: float,
) -> tuple[FloatImage, FloatImage, Mask]:
    """Return `ShadowColors.density`, `light_fraction` and `is_shaded`. Colors are relative to the umbra's.

    The density is an even mixture of umbra and penumbra. Both are Student's t distributions with 8 degrees of
    freedom, since a codec leaves larger errors than a Gaussian allows.

    `lit_colors` is the plate, and `variance` is in squared tolerances. Outside `region` the results are 0.
    `penumbra_probability` scales each cell's penumbra term.
    """
    density = np.zeros(region.shape, np.float32)
    light_fraction = np.zeros(region.shape, np.float32)
    is_shaded = np.zeros_like(region)
    umbra_peak = (2 * np.pi * variance) ** -1.5
    for y in range(region.shape[0]):
        for x in range(region.shape[1]):
            if not region[y, x]:
                continue
            luma, cb, cr = colors[y, x, 0], colors[y, x, 1], colors[y, x, 2]
            lit_luma, lit_cb, lit_cr = lit_colors[y, x, 0], lit_colors[y, x, 1], lit_colors[y, x, 2]
            light = min(1.0, max(0.0, luma * lit_luma / (lit_luma * lit_luma + 0.1)))
            # Chroma is blurred more than luma, so the two differ wherever the light changes.
            tint = (cb * lit_cb + cr * lit_cr) / (lit_cb * lit_cb + lit_cr * lit_cr + 0.1)
            tint = min(1.0, light + 0.4, max(0.0, light - 0.4, tint))
            luma_error = (luma - light * lit_luma) ** 2
            chroma_error = (cb - tint * lit_cb) ** 2 + (cr - tint * lit_cr) ** 2
            edge_variance = (penumbra_sigma_fraction * lit_luma) ** 2 * light * (1 - light)
            chroma_variance = variance + edge_variance / 2

            base = 1 / (1 + (luma * luma + chroma_error) / (8 * variance))
            umbra = umbra_peak * base**5 * np.sqrt(base)
            base = 1 / (1 + (luma_error / variance + chroma_error / chroma_variance) / 8)
            penumbra = base**5 / (2 * np.pi * chroma_variance * (abs(lit_luma) + 2))
            density[y, x] = (umbra + penumbra * penumbra_probability[y, x]) / 2
            light_fraction[y, x] = light
            is_shaded[y, x] = luma_error + chroma_error < 3 * variance + edge_variance
    return density, light_fraction, is_shaded


@compile_kernel
def _locate_bin(colors: FloatImage, y: int, x: int, axis: int) -> tuple[int, float]:
    """Return the lower of the two bins around a cell's color on `axis`, and the upper one's weight."""
    position = min(max(colors[y, x, axis] + HISTOGRAM_ORIGIN[axis], 0.0), HISTOGRAM_SHAPE[axis] - 1.001)
    return int(position), position - int(position)


@compile_kernel
def _count_colors(colors: FloatImage, region: Mask, row_strips: Indices, strip_count: int) -> Array:
    """Return each strip's float32 histogram of `colors` in `region`, with trilinear weights.

    `row_strips` has the strip index of each row.
    """
    counts = np.zeros((strip_count, *HISTOGRAM_SHAPE), np.float32)
    for y in range(region.shape[0]):
        for x in range(region.shape[1]):
            if region[y, x]:
                luma, luma_weight = _locate_bin(colors, y, x, 0)
                cb, cb_weight = _locate_bin(colors, y, x, 1)
                cr, cr_weight = _locate_bin(colors, y, x, 2)
                for i in range(2):
                    for j in range(2):
                        weight = (luma_weight if i else 1 - luma_weight) * (cb_weight if j else 1 - cb_weight)
                        counts[row_strips[y], luma + i, cb + j, cr] += weight * (1 - cr_weight)
                        counts[row_strips[y], luma + i, cb + j, cr + 1] += weight * cr_weight
    return counts


@compile_kernel
def _interpolate_densities(
    densities: Array, colors: FloatImage, region: Mask, row_strips: Indices
) -> FloatImage:
    """Return each strip's `densities`, interpolated at `colors` in `region`, and 0 elsewhere.

    `densities` is (strips, *HISTOGRAM_SHAPE), and `row_strips` has the strip index of each row.
    """
    values = np.zeros(region.shape, np.float32)
    for y in range(region.shape[0]):
        for x in range(region.shape[1]):
            if region[y, x]:
                luma, luma_weight = _locate_bin(colors, y, x, 0)
                cb, cb_weight = _locate_bin(colors, y, x, 1)
                cr, cr_weight = _locate_bin(colors, y, x, 2)
                for i in range(2):
                    for j in range(2):
                        weight = (luma_weight if i else 1 - luma_weight) * (cb_weight if j else 1 - cb_weight)
                        lower = densities[row_strips[y], luma + i, cb + j, cr]
                        upper = densities[row_strips[y], luma + i, cb + j, cr + 1]
                        values[y, x] += weight * (lower + cr_weight * (upper - lower))
    return values
