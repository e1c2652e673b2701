"""The difference between an image and the background that is expected in it, in units of noise."""

from dataclasses import dataclass

import cv2
import numpy as np

from compositor.imaging.color import RGB_TO_OPPONENT
from compositor.imaging.filters import BoxSlices
from compositor.imaging.geometry import Size
from compositor.matting.photometry import CLIPPED_CODE
from compositor.numeric.arrays import FloatImage, Indices, Mask, Matrix, Vector
from compositor.numeric.jit import compile_kernel

HISTOGRAM_BINS = 512
BINS_PER_CODE = 16
BINS_PER_UNIT_GAIN = 128
GAIN_KERNEL_RADIUS_BINS = 4
FIT_ITERATIONS = 4
# The 40th percentiles of a half-normal and of a Rayleigh distribution are 0.52 and 1.01 sigmas.
NOISE_QUANTILE = 0.4
HALF_NORMAL_QUANTILE_SIGMAS = 0.52
RAYLEIGH_QUANTILE_SIGMAS = 1.01


@dataclass(frozen=True)
class ExposureParameters:
    """Settings of `fit_exposure`."""

    sample_count: int = 1200
    drift_size: Size = (12, 9)
    drift_prior_weight: float = 0.1  # Pulls the drift to zero where there are few inliers.
    min_noise_codes: float = 0.7
    max_noise_codes: float = 6.0
    min_chroma_noise_ratio: float = 0.6  # Of the luma noise. A codec's chroma is wrong in whole blocks.
    max_gain: float = 1.8  # A larger change is an occluder, or other content.
    cluster_fraction: float = 0.15  # Of a cell's brightness: its largest error under the modal gain.


DEFAULT_EXPOSURE_PARAMETERS = ExposureParameters()


@dataclass(frozen=True)
class Exposure:
    """How the lighting of an image differs from a reference's."""

    matrix: Matrix  # (3, 4) affine transform of RGB.
    drift: FloatImage  # (rows, columns, 3) a smooth remainder, in code values.
    luma_noise: float  # Standard deviations of the inliers, in code values.
    chroma_noise: float
    gain_change: float  # Of the modal brightness, as a fraction.
    is_matched: bool  # False if no region of the image is the reference with noise.

    @property
    def noise(self) -> float:
        """The larger of the luma and chroma noise sigmas, in code values."""
        return max(self.luma_noise, self.chroma_noise)

    def apply(
        self, reference: FloatImage, camera: FloatImage | None = None, box: BoxSlices = np.s_[:, :]
    ) -> FloatImage:
        """Return `box` of the RGB `reference` under this exposure.

        A clipped reference is only a lower limit, so it is raised to `camera` if that is given.
        """
        exposed: FloatImage = cv2.transform(reference[box], self.matrix)
        exposed += self.drift[box]
        if camera is not None:
            np.maximum(exposed, camera[box], out=exposed, where=reference[box] > CLIPPED_CODE)
        return cv2.threshold(exposed, 255, 0, cv2.THRESH_TRUNC, exposed)[1]


def fit_exposure(
    reference: FloatImage,
    camera: FloatImage,
    usable: Mask,
    detail: Mask | None = None,
    parameters: ExposureParameters = DEFAULT_EXPOSURE_PARAMETERS,
) -> Exposure:
    """Fit the exposure of `camera` robustly, on the `usable` cells of two (rows, columns, 3) RGB images.

    The cells of `detail` are excluded from the noise estimate. The result maps `reference` to `camera`.
    """
    step = max(1, round((usable.size / parameters.sample_count) ** 0.5))
    lattice = np.s_[step // 2 :: step, step // 2 :: step]
    flat = usable if detail is None else usable & ~detail
    max_noise = parameters.max_noise_codes
    samples = (np.ascontiguousarray(image[lattice]) for image in (reference, camera, usable, flat))
    matrix, drift, weights, noise, gain = _fit_exposure(
        *samples, parameters.max_gain, parameters.cluster_fraction, max_noise
    )
    drift, weights = (
        cv2.GaussianBlur(cv2.resize(field, parameters.drift_size, interpolation=cv2.INTER_AREA), (3, 3), 0)
        for field in (drift, weights)
    )
    drift = drift / (weights[..., None] + np.float32(parameters.drift_prior_weight))
    luma_noise, chroma_noise = (min(max_noise, max(parameters.min_noise_codes, value)) for value in noise)
    return Exposure(
        matrix=matrix,
        drift=cv2.resize(drift, usable.shape[::-1]),
        luma_noise=luma_noise,
        chroma_noise=max(chroma_noise, parameters.min_chroma_noise_ratio * luma_noise),
        gain_change=abs(gain - 1),
        is_matched=noise[0] < 2 * max_noise and noise[1] < max_noise,
    )


@compile_kernel
def _fit_exposure(
    reference: FloatImage,
    camera: FloatImage,
    usable: Mask,
    flat: Mask,
    max_gain: float,
    cluster_fraction: float,
    max_noise_codes: float,
) -> tuple[Matrix, FloatImage, FloatImage, tuple[float, float], float]:
    """Return the matrix, the weighted residuals, their weights, the luma and chroma noise, and the gain.

    The modal gain is refined by iteratively reweighted least squares, with Tukey's weights. The returned
    gain is the modal one of green. The noise is measured on the cells of `flat`. `ExposureParameters`
    describes the last three arguments.
    """
    rows, columns = usable.shape
    before = reference.reshape(-1, 3)
    after = camera.reshape(-1, 3)
    mask = usable.ravel()
    is_flat = flat.ravel()
    matrix = np.zeros((3, 4))
    weights = np.zeros(len(mask), np.float32)
    residuals = np.zeros((len(mask), 3), np.float32)
    histograms = np.zeros((3, HISTOGRAM_BINS), np.int64)  # Of the residual's magnitude, luma and chroma.
    # A cell that clips has almost no weight in the histograms.
    counts = np.empty(len(mask), np.int64)
    for cell in range(len(mask)):
        counts[cell] = mask[cell] * (1 if max(before[cell, 1], after[cell, 1]) > CLIPPED_CODE else 20)
    # The screen is the tightest cluster of ratios, even if an occluder covers most of it.
    gain = _find_modal_gain(before, after, 1, counts, max_gain)
    for cell in range(len(mask)):
        if abs(after[cell, 1] - gain * before[cell, 1]) > cluster_fraction * after[cell, 1] + max_noise_codes:
            counts[cell] = 0
    for channel in range(3):
        matrix[channel, channel] = _find_modal_gain(before, after, channel, counts, max_gain)
    for iteration in range(FIT_ITERATIONS):
        histograms[:] = 0
        for cell in range(len(mask)):
            for channel in range(3):
                expected = matrix[channel, channel] * before[cell, channel] + matrix[channel, 3]
                residual = after[cell, channel] - min(expected, 255.0)
                residuals[cell, channel] = (
                    min(residual, 0.0) if before[cell, channel] > CLIPPED_CODE else residual
                )
            luma, chroma = _split_difference(residuals[cell, 0], residuals[cell, 1], residuals[cell, 2])
            weights[cell] = np.sqrt(luma * luma + chroma)
            histograms[0, _find_bin(BINS_PER_CODE * weights[cell])] += counts[cell]
            histograms[1, _find_bin(BINS_PER_CODE * abs(luma))] += counts[cell] * is_flat[cell]
            histograms[2, _find_bin(BINS_PER_CODE * np.sqrt(chroma))] += counts[cell] * is_flat[cell]
        cutoff = 6 * min(max_noise_codes, _find_quantile(histograms[0], NOISE_QUANTILE) / BINS_PER_CODE) + 3
        for cell in range(len(mask)):
            weights[cell] = mask[cell] * max(0.0, 1 - (weights[cell] / cutoff) ** 2) ** 2
        if iteration == FIT_ITERATIONS - 1:
            break
        for channel in range(3):
            # The initial sums are priors, which favor a pure gain where too few levels show an offset.
            total = 2.0
            sum_x = 0.0
            sum_xx = 100.0
            sum_y = -2.0 * matrix[channel, 3]
            sum_xy = 0.0
            for cell in range(len(mask)):
                x = before[cell, channel]
                y = residuals[cell, channel]
                weight = weights[cell] * (0.02 if max(x, after[cell, channel]) > CLIPPED_CODE else 1.0)
                total += weight
                sum_x += weight * x
                sum_xx += weight * x * x
                sum_y += weight * y
                sum_xy += weight * x * y
            determinant = total * sum_xx - sum_x * sum_x
            matrix[channel, channel] += (total * sum_xy - sum_x * sum_y) / determinant
            matrix[channel, 3] += (sum_xx * sum_y - sum_x * sum_xy) / determinant
    for cell in range(len(mask)):
        for channel in range(3):
            residuals[cell, channel] *= weights[cell]
    noise = (
        _find_quantile(histograms[1], NOISE_QUANTILE) / BINS_PER_CODE / HALF_NORMAL_QUANTILE_SIGMAS,
        _find_quantile(histograms[2], NOISE_QUANTILE) / BINS_PER_CODE / RAYLEIGH_QUANTILE_SIGMAS,
    )
    return matrix, residuals.reshape(rows, columns, 3), weights.reshape(rows, columns), noise, gain


@compile_kernel
def _find_modal_gain(before: Matrix, after: Matrix, channel: int, counts: Indices, max_gain: float) -> float:
    """Return the most frequent ratio of `after` to `before`, both (n, 3), with a preference for 1.

    Only `channel` is used, `counts` has each cell's histogram weight, and the result is between about `1 /
    max_gain` and `max_gain`.
    """
    histogram = np.zeros(HISTOGRAM_BINS)
    for cell in range(len(counts)):
        ratio = (abs(after[cell, channel]) + 1) / (abs(before[cell, channel]) + 1)
        histogram[_find_bin(ratio * BINS_PER_UNIT_GAIN + 0.5)] += counts[cell]
    best_score = 0.0
    best_gain = 1.0
    radius = GAIN_KERNEL_RADIUS_BINS
    first_bin = max(radius, int(BINS_PER_UNIT_GAIN / max_gain))
    stop_bin = min(HISTOGRAM_BINS - radius, int(BINS_PER_UNIT_GAIN * max_gain))
    for index in range(first_bin, stop_bin):
        score = 0.0
        for offset in range(-radius, radius + 1):
            score += histogram[index + offset] * (radius + 1 - abs(offset))
        score *= index / (1 + (np.log(index / BINS_PER_UNIT_GAIN) / 0.3) ** 2)
        if score > best_score:
            best_score = score
            best_gain = index / BINS_PER_UNIT_GAIN
    return best_gain


@compile_kernel
def _find_bin(value: float) -> int:
    return min(HISTOGRAM_BINS - 1, max(0, int(value)))


@compile_kernel
def _find_quantile(histogram: Indices, fraction: float) -> int:
    """Return the first bin at which the cumulative count is `fraction` of the total."""
    remaining = fraction * histogram.sum()
    for index in range(len(histogram)):
        remaining -= histogram[index]
        if remaining <= 0:
            return index
    return 0


@compile_kernel
def _split_difference(red: np.float32, green: np.float32, blue: np.float32) -> tuple[np.float32, np.float32]:
    """Return the luma and the squared chroma of an RGB difference."""
    luma = RGB_TO_OPPONENT[0, 0] * red + RGB_TO_OPPONENT[0, 1] * green + RGB_TO_OPPONENT[0, 2] * blue
    cb = RGB_TO_OPPONENT[1, 0] * red + RGB_TO_OPPONENT[1, 1] * green + RGB_TO_OPPONENT[1, 2] * blue
    cr = RGB_TO_OPPONENT[2, 0] * red + RGB_TO_OPPONENT[2, 1] * green + RGB_TO_OPPONENT[2, 2] * blue
    return luma, cb * cb + cr * cr


@dataclass(frozen=True)
class Residual:
    """The size of the difference in each cell, as (rows, columns) images."""

    magnitude: FloatImage  # Code values.
    z_score: FloatImage

    def crop(self, box: BoxSlices) -> Residual:
        return Residual(self.magnitude[box].copy(), self.z_score[box].copy())


def compute_residual(
    camera: FloatImage, background: FloatImage, model_error: FloatImage, exposure: Exposure
) -> Residual:
    """Return the luma and chroma distance of two RGB images, in code values and as a z-score.

    `model_error` is the (rows, columns) sigma of `background`'s luma. `exposure` provides only the noise: the
    caller applies it to `background`.
    """
    flat = (np.ascontiguousarray(image).ravel() for image in (camera, background, model_error))
    magnitude, z_score = _compute_residual(
        *flat, np.float32(exposure.luma_noise), np.float32(exposure.chroma_noise)
    )
    return Residual(magnitude.reshape(model_error.shape), z_score.reshape(model_error.shape))


@compile_kernel
def _compute_residual(
    camera: Vector, background: Vector, model_error: Vector, luma_noise: np.float32, chroma_noise: np.float32
) -> tuple[Vector, Vector]:
    """Return the magnitude and the z-score of each cell, from flattened float32 images.

    `camera` and `background` are interleaved RGB. The other arguments are sigmas, in code values.
    """
    magnitude = np.empty_like(model_error)
    z_score = np.empty_like(model_error)
    for cell in range(len(model_error)):
        red = 3 * cell
        green = 3 * cell + 1
        blue = 3 * cell + 2
        luma, chroma = _split_difference(
            camera[red] - background[red], camera[green] - background[green], camera[blue] - background[blue]
        )
        variance = model_error[cell] * model_error[cell]
        magnitude[cell] = np.sqrt(luma * luma + chroma)
        z_score[cell] = np.sqrt(
            luma * luma / (luma_noise * luma_noise + variance)
            + chroma / (chroma_noise * chroma_noise + np.float32(0.4) * variance)
        )
    return magnitude, z_score
