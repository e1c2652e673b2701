"""A motion-adaptive temporal denoiser for the static parts of the frame.

Each pixel has an exposure-compensated running mean. A block restarts its mean when it deviates from it by
more than noise would, so moving content passes through. The history is about as long as a chunk's lead-in.

The kernels work in 16-bit fixed point, which fits twice as many pixels in a SIMD instruction. Their indices
are unsigned so that Numba omits its negative-index check.
"""

from dataclasses import dataclass

import numpy as np

from compositor.imaging.color import NEUTRAL_CHROMA
from compositor.imaging.morphology import dilate_image, find_mask_runs
from compositor.imaging.strided_plane import StridedPlane
from compositor.media.frame import Planes
from compositor.numeric.arrays import Array, FloatImage, Indices, Mask, Plane
from compositor.numeric.jit import compile_kernel

BLOCK_PIXELS = 8  # In the luma plane.
PLANE_BLOCK_PIXELS = (BLOCK_PIXELS, BLOCK_PIXELS // 2, BLOCK_PIXELS // 2)
FRACTION_BITS = 6  # Of the int16 running means.
GAIN_ONE = 1 << 16  # The fixed-point scale of exposure gains.

type BlockStatistics = tuple[FloatImage, ...]
"""For each plane, (2, rows, columns) code values: a block's mean shift, then its mean absolute deviation.

The shift is an absolute value. Both are relative to the running means.
"""


@dataclass(frozen=True)
class DenoiseParameters:
    """Noise is measured as the mean absolute deviation of a static block from its running mean."""

    max_history_frames: int = 16
    min_noise_codes: float = 0.5  # With less noise, denoising gains nothing.
    max_noise_codes: float = 8.0  # More is classified as motion.

    # A block's change score is 1 where either statistic reaches ratio * its noise level + offset.
    shift_ratio: float = 9.0
    shift_offset_codes: float = 1.5
    deviation_ratio: float = 1.8
    deviation_offset_codes: float = 0.8
    # A score above 1 halves the block's history. Above this, the block and its neighbors restart.
    restart_score: float = 1.6
    adjacent_restart_score: float = 0.8  # Next to a block that restarted in the previous frame.
    # A single pixel restarts where it deviates by ratio * noise + offset.
    outlier_ratio: float = 4.0
    outlier_offset_codes: float = 8.0
    max_moving_fraction: float = 0.5  # With more blocks changing, the camera or the lighting has changed.

    bypass_after_frames: int = 12  # Frames in which denoising gains nothing.
    bypass_frames: int = 36
    retry_frames: int = 2  # Frames that are examined for noise between two bypasses.
    # Noisy frames postpone the bypass by up to this, as a low-bitrate camera repeats its noise for a while.
    max_bypass_delay_frames: int = 36

    exposure_stride_pixels: int = 24
    exposure_inlier_codes: tuple[int, ...] = (20, 8)  # One least-squares iteration for each.
    max_unclipped_luma: int = 230
    # A third of a code value on white. The running means follow smaller changes by themselves.
    min_exposure_change: float = 100 / GAIN_ONE
    max_exposure_change: float = 0.2


DEFAULT_DENOISE_PARAMETERS = DenoiseParameters()


def get_block_grid_shape(luma: Plane) -> tuple[int, int]:
    """Return the (rows, columns) of blocks that cover `luma`, including partial ones."""
    return -(-luma.shape[0] // BLOCK_PIXELS), -(-luma.shape[1] // BLOCK_PIXELS)


class TemporalDenoiser:
    """Denoises frames that are given in order, and bypasses itself while that gains nothing.

    A block's age is the number of frames averaged in its mean, or 0 if the block is skipped.
    """

    def __init__(
        self, black_level: float, parameters: DenoiseParameters = DEFAULT_DENOISE_PARAMETERS
    ) -> None:
        """Start with no history. `black_level` is the luma code value that exposure does not change."""
        self._parameters = parameters
        self._zero_levels = round(black_level), NEUTRAL_CHROMA, NEUTRAL_CHROMA
        # The weight of the previous mean at each age, 1 - 1 / age, with 15 fraction bits.
        ages = np.arange(1, parameters.max_history_frames + 1)
        self._history_weights = np.r_[0, 32768 - 32768 // ages].astype(np.int16)
        self._means: list[Array] = []  # Only luma, once the chroma is found noise-free.
        self._ages: Plane = np.zeros((0, 0), np.uint8)
        self._noise_codes = [0.0] * 3
        # Frames in which denoising gained nothing, then bypassed frames. Noisy frames make it negative.
        self._idle_frame_count = 0
        self._clean_chroma_frame_count = 0
        self._has_found_noise = False  # Since the last bypass.

    @property
    def is_active(self) -> bool:
        """Whether the next frame should be denoised, rather than only examined for noise."""
        return bool(self._means) and self._has_found_noise

    def reset(self) -> None:
        """Discard the running means."""
        self._means = []

    def process_frame(self, planes: Planes, skipped_blocks: Mask, write: bool) -> None:
        """Update the running means from the 8-bit 4:2:0 `planes`, and copy them back if `write` is true.

        `skipped_blocks` has the shape from `get_block_grid_shape`, and marks blocks that a page will hide.
        `planes` is unchanged during a bypass, and in the first frame after a reset.
        """
        parameters = self._parameters
        if self._idle_frame_count >= parameters.bypass_after_frames:
            self._idle_frame_count += 1
            if self._idle_frame_count >= parameters.bypass_after_frames + parameters.bypass_frames:
                self._idle_frame_count = parameters.bypass_after_frames - parameters.retry_frames
                self.reset()
            return
        if not self._means:
            self._means = [plane.astype(np.int16) << FRACTION_BITS for plane in planes]
            self._ages = np.ones(skipped_blocks.shape, np.uint8)
            return

        self._compensate_exposure(planes[0], skipped_blocks)
        strided_planes = map(StridedPlane.from_plane, planes)
        channels = list(zip(strided_planes, self._means, PLANE_BLOCK_PIXELS, strict=False))
        block_runs = find_mask_runs(~skipped_blocks).astype(int)
        statistics = tuple(
            _measure_blocks(*channel, block_runs, skipped_blocks.shape) for channel in channels
        )
        self._update_ages(statistics, skipped_blocks)
        for channel, noise_codes in zip(channels, self._noise_codes, strict=False):
            outlier_codes = round(noise_codes * parameters.outlier_ratio + parameters.outlier_offset_codes)
            _update_means(*channel, self._ages, self._history_weights, block_runs, outlier_codes, write)
        self._drop_clean_chroma()

    def _compensate_exposure(self, luma: Plane, skipped_blocks: Mask) -> None:
        """Scale the running means to the exposure of `luma`."""
        parameters = self._parameters
        change = _estimate_exposure_change(
            luma,
            self._means[0],
            self._zero_levels[0],
            self._ages,
            skipped_blocks,
            parameters.exposure_stride_pixels,
            parameters.exposure_inlier_codes,
            parameters.max_unclipped_luma,
        )
        limit = parameters.max_exposure_change
        fixed_change = round(GAIN_ONE * min(max(change, -limit), limit))
        if abs(fixed_change) > GAIN_ONE * parameters.min_exposure_change:
            for means, zero_level in zip(self._means, self._zero_levels, strict=False):
                _scale_means(means, zero_level, fixed_change)

    def _update_ages(self, statistics: BlockStatistics, skipped_blocks: Mask) -> None:
        """Estimate the noise from `statistics`, and restart, halve or increment each block's age."""
        parameters = self._parameters
        samples = _sample_statistics(statistics, self._ages, skipped_blocks)
        if not samples.size:
            self._ages = (~skipped_blocks).astype(np.uint8)
            return
        # The lower tertile is the noise level even if most blocks move.
        tertile_index = samples.shape[-1] // 3
        samples.partition(tertile_index)
        noise_levels = np.minimum(samples[..., tertile_index], parameters.max_noise_codes)
        self._noise_codes = noise_levels[:, 1].tolist()

        thresholds = (
            (float(parameters.shift_ratio), float(parameters.shift_offset_codes)),
            (float(parameters.deviation_ratio), float(parameters.deviation_offset_codes)),
        )
        scores = _compute_change_scores(statistics, noise_levels, thresholds, self._ages)
        ages, moving_fraction = _compute_next_ages(
            self._ages,
            scores,
            dilate_image(scores > parameters.restart_score, 1),
            dilate_image(self._ages == 1, 1),
            skipped_blocks,
            parameters.adjacent_restart_score,
            parameters.max_history_frames,
        )
        luma_noise = self._noise_codes[0]
        has_global_motion = (
            moving_fraction > parameters.max_moving_fraction or luma_noise >= parameters.max_noise_codes
        )
        self._update_bypass(is_idle=has_global_motion or luma_noise < parameters.min_noise_codes)
        self._ages = (~skipped_blocks).astype(np.uint8) if has_global_motion else ages

    def _update_bypass(self, is_idle: bool) -> None:
        """Update the idle count that triggers the bypass, and whether noise has been found.

        An idle frame, in which denoising has no benefit, adds 1. Any other frame clears a positive count and
        subtracts 2, down to `-max_bypass_delay_frames`.
        """
        if is_idle:
            self._idle_frame_count += 1
            self._has_found_noise &= self._idle_frame_count < self._parameters.bypass_after_frames
        else:
            # A single noisy frame may be a keyframe with new compression artifacts.
            self._has_found_noise |= self._idle_frame_count < 0
            decremented_count = min(self._idle_frame_count, 0) - 2
            self._idle_frame_count = max(decremented_count, -self._parameters.max_bypass_delay_frames)

    def _drop_clean_chroma(self) -> None:
        """Stop processing the chroma planes once they have been clean for `bypass_after_frames`."""
        chroma_noise = self._noise_codes[1:]
        is_clean = bool(chroma_noise) and max(chroma_noise) < self._parameters.min_noise_codes / 2
        self._clean_chroma_frame_count = self._clean_chroma_frame_count + 1 if is_clean else 0
        if self._clean_chroma_frame_count == self._parameters.bypass_after_frames:
            del self._means[1:]


@compile_kernel
def _estimate_exposure_change(
    luma: Plane,
    means: Array,
    black_level: int,
    ages: Plane,
    skipped_blocks: Mask,
    stride_pixels: int,
    inlier_codes: tuple[int, ...],
    max_luma: int,
) -> float:
    """Return the gain of `luma` over `means` about `black_level`, minus 1, by least squares on inliers.

    `means` is the running mean of each luma pixel, as int16 with `FRACTION_BITS`. `ages` and `skipped_blocks`
    have one value per block, and blocks that are skipped or have age 0 are ignored. Pixels below `max_luma`
    are sampled every `stride_pixels`. Each of `inlier_codes` is one iteration's residual limit.
    """
    change = 0.0
    for max_residual in inlier_codes:
        covariance = 0.0
        energy = 1e3  # A prior that biases the result toward 0 where there are few samples.
        for y in range(0, luma.shape[0], stride_pixels):
            for x in range(0, luma.shape[1], stride_pixels):
                row, column = y // BLOCK_PIXELS, x // BLOCK_PIXELS
                if ages[row, column] and not skipped_blocks[row, column] and luma[y, x] < max_luma:
                    mean = means[y, x] / (1 << FRACTION_BITS) - black_level
                    difference = luma[y, x] - mean - black_level
                    if abs(difference - change * mean) < max_residual:
                        covariance += difference * mean
                        energy += mean * mean
        change = covariance / energy
    return change


@compile_kernel
def _multiply_high(value: np.int16, factor: np.int16) -> np.int16:
    """Return `value * factor / 65536`, rounded down. This compiles to one 16-bit SIMD instruction."""
    return np.int16(np.int32(np.int32(value) * np.int32(factor)) >> 16)


@compile_kernel
def _scale_means(means: Array, zero_level: int, fixed_change: int) -> None:
    """Scale `means` in place about `zero_level`, by a gain of `1 + fixed_change / GAIN_ONE`.

    `means` is int16 with `FRACTION_BITS`, and `zero_level` is a code value.
    """
    flat_means = means.ravel()
    fixed_zero = np.int16(zero_level << FRACTION_BITS)
    factor = np.int16(fixed_change)
    for index in range(len(flat_means)):
        change = np.int16(_multiply_high(np.int16((flat_means[index] - fixed_zero) << 1), factor) + 1) >> 1
        scaled = np.int16(flat_means[index] + change)
        flat_means[index] = min(max(scaled, np.int16(0)), np.int16(255 << FRACTION_BITS))


@compile_kernel
def _measure_blocks(
    plane: StridedPlane, means: Array, block_pixels: int, block_runs: Indices, grid_shape: tuple[int, int]
) -> FloatImage:
    """Return one plane's `BlockStatistics`, which are 0 outside the (row, start, stop) `block_runs`.

    `means` has one int16 with `FRACTION_BITS` per pixel. `block_pixels` is a block's side in this plane.
    """
    statistics = np.zeros((2, *grid_shape), np.float32)
    pixels = plane.values
    flat_means = means.ravel()
    signed_sums = np.empty(grid_shape[1] * block_pixels, np.int16)
    absolute_sums = np.empty(grid_shape[1] * block_pixels, np.int16)
    # Two fraction bits are dropped, so that the sum of a block's column fits in int16.
    scale = np.float32(2.0 ** (2 - FRACTION_BITS) / block_pixels**2)

    def sum_four(values: Array, first: int) -> np.int32:
        return np.int32(values[first] + values[first + 1] + values[first + 2] + values[first + 3])

    for row, start, stop in block_runs:
        left = start * block_pixels
        right = min(stop * block_pixels, plane.width)
        for x in range((stop - start) * block_pixels):
            signed_sums[x] = 0
            absolute_sums[x] = 0
        for y in range(row * block_pixels, min(plane.height, (row + 1) * block_pixels)):
            pixel_offset = np.uint64(y * plane.stride + left)
            mean_offset = np.uint64(y * plane.width + left)
            for x in range(np.uint64(right - left)):
                observed = np.int16(pixels[pixel_offset + x] << FRACTION_BITS - 2)
                deviation = np.int16(observed - np.int16(flat_means[mean_offset + x] >> 2))
                signed_sums[x] += deviation
                absolute_sums[x] += abs(deviation)
        for statistic_index, column_sums in enumerate((signed_sums, absolute_sums)):
            run_values = statistics[statistic_index, row][start:stop]
            # A loop for each block size gives the compiler constant strides to vectorize.
            if block_pixels == 8:
                for index in range(len(run_values)):
                    total = np.int32(sum_four(column_sums, 8 * index) + sum_four(column_sums, 8 * index + 4))
                    run_values[index] = np.float32(abs(total)) * scale
            else:
                for index in range(len(run_values)):
                    run_values[index] = np.float32(abs(sum_four(column_sums, 4 * index))) * scale
    return statistics


@compile_kernel
def _sample_statistics(statistics: BlockStatistics, ages: Plane, skipped_blocks: Mask) -> FloatImage:
    """Return a (planes, 2, n) sample of `statistics`, from every third row and column of blocks.

    The axis of length 2 has a block's absolute mean shift, then its mean absolute deviation. Blocks that are
    in `skipped_blocks`, or whose age in `ages` is 0, are omitted.
    """
    samples = np.empty((len(statistics), 2, ages.size // 4 + 1), np.float32)
    sample_count = 0
    for plane_index in range(len(statistics)):
        values = statistics[plane_index]
        sample_count = 0
        for row in range(0, ages.shape[0], 3):
            for column in range(0, ages.shape[1], 3):
                if ages[row, column] and not skipped_blocks[row, column]:
                    samples[plane_index, 0, sample_count] = values[0, row, column]
                    samples[plane_index, 1, sample_count] = values[1, row, column]
                    sample_count += 1
    return samples[:, :, :sample_count]


@compile_kernel
def _compute_change_scores(
    statistics: BlockStatistics,
    noise_levels: FloatImage,
    thresholds: tuple[tuple[float, float], ...],
    ages: Plane,
) -> FloatImage:
    """Return each block's largest ratio of a statistic to its threshold, which exceeds 1 on a change.

    A threshold is `ratio * noise level + offset` code values. `thresholds` has that (ratio, offset) for each
    of the two statistics, and `noise_levels` is (planes, 2). The result has the shape of `ages`, and is
    discounted where the age is low.
    """
    scores = np.zeros(ages.size, np.float32)
    for plane_index in range(len(statistics)):
        for statistic_index, (ratio, offset) in enumerate(thresholds):
            values = statistics[plane_index][statistic_index].ravel()
            inverse_threshold = np.float32(1 / (noise_levels[plane_index, statistic_index] * ratio + offset))
            for index in range(len(scores)):
                scores[index] = max(scores[index], values[index] * inverse_threshold)
    flat_ages = ages.ravel()
    for index in range(len(scores)):
        # A mean of few frames is noisy itself, which raises the deviation by sqrt(1 + 1 / age).
        age = np.float32(flat_ages[index])
        scores[index] *= np.sqrt(age / (age + np.float32(1)))
    return scores.reshape(ages.shape)


@compile_kernel
def _compute_next_ages(
    ages: Plane,
    scores: FloatImage,
    must_restart: Mask,
    adjoins_restart: Mask,
    skipped_blocks: Mask,
    adjacent_restart_score: float,
    max_age: int,
) -> tuple[Plane, float]:
    """Return each block's next age, and the fraction of the blocks with a history that restart.

    All arrays have one value per block. A block restarts at 1 in `must_restart`, or in `adjoins_restart` with
    a score above `adjacent_restart_score`. Otherwise a score above 1 halves its age, and then the age is
    incremented, up to `max_age`. Skipped blocks get 0.
    """
    next_ages = np.empty_like(ages)
    moving_count = 0
    valid_count = 0
    for y in range(ages.shape[0]):
        for x in range(ages.shape[1]):
            age = ages[y, x]
            score = scores[y, x]
            is_visible = not skipped_blocks[y, x]
            is_valid = is_visible & (age > 0)
            is_moving = must_restart[y, x] | (
                adjoins_restart[y, x] & (score > np.float32(adjacent_restart_score))
            )
            continued_age = (age >> 1) + 1 if score > np.float32(1) else min(age + 1, max_age)
            next_ages[y, x] = (1 if is_moving else continued_age) * is_visible
            moving_count += is_moving & is_valid
            valid_count += is_valid
    return next_ages, moving_count / valid_count


@compile_kernel
def _update_means(
    plane: StridedPlane,
    means: Array,
    block_pixels: int,
    ages: Plane,
    history_weights: Array,
    block_runs: Indices,
    outlier_codes: int,
    write: bool,
) -> None:
    """Move `means` toward `plane` in place within `block_runs`, and copy them to `plane` if `write` is true.

    A mean keeps `history_weights[age]` of its distance from the pixel, or none from `outlier_codes` upward.
    `means` is int16 with `FRACTION_BITS`, the weights have 15 fraction bits, and `ages` is per block.
    """
    pixels = plane.values
    flat_means = means.ravel()
    max_distance = np.int16(outlier_codes << FRACTION_BITS)
    packed_weights = np.empty(ages.shape[1] * block_pixels // 4, np.int64)  # Four int16 weights each.
    weights = packed_weights.view(np.int16)
    denoised = np.empty(plane.width, np.uint8)
    for row, start, stop in block_runs:
        left = start * block_pixels
        right = min(stop * block_pixels, plane.width)
        for index in range(np.uint32((stop - start) * block_pixels // 4)):
            column = np.uint32(start + (index >> block_pixels // BLOCK_PIXELS))
            packed_weights[index] = history_weights[ages[row, column]] * 0x0001000100010001
        for y in range(row * block_pixels, min(plane.height, (row + 1) * block_pixels)):
            pixel_offset = np.uint64(y * plane.stride + left)
            mean_offset = np.uint64(y * plane.width + left)
            for x in range(np.uint64(right - left)):
                observed = np.int16(pixels[pixel_offset + x] << FRACTION_BITS)
                distance = np.int16(flat_means[mean_offset + x] - observed)
                # Rounding toward 0 leaves the mean unbiased, and lets it converge.
                sign_bit = np.int16(distance >> 15)
                remainder = np.int16(_multiply_high(np.int16(distance << 1), weights[x]) - sign_bit)
                mean = np.int16(observed + remainder) if np.int16(abs(distance)) < max_distance else observed
                flat_means[mean_offset + x] = mean
                denoised[x] = np.int16(mean + (1 << FRACTION_BITS - 1)) >> FRACTION_BITS
            if write:
                for x in range(np.uint64(right - left)):
                    pixels[pixel_offset + x] = denoised[x]
