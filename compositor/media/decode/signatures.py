"""Compact signatures of a file's audio and video, and the search for a time range that two of them share.

A step is one row of a signature: an audio analysis window or a video thumbnail. Steps have a constant rate. A
shift is the step of the first signature at which the second one starts. Arrays over all shifts ascend from
the most negative one, at which only one step overlaps.
"""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import batched

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from compositor.imaging.filters import downsample_plane
from compositor.media.decode.audio_and_subtitles import list_audio_stream_indices, read_mono_samples
from compositor.media.decode.video_reader import VideoReader, seek_with_preroll
from compositor.media.frame import Frame
from compositor.numeric.arrays import Array, Vector

AUDIO_SAMPLE_RATE = 8000
AUDIO_HOP_SAMPLES = 256
AUDIO_WINDOW_SAMPLES = 1024
AUDIO_STEPS_PER_SECOND = AUDIO_SAMPLE_RATE / AUDIO_HOP_SAMPLES
AUDIO_BAND_EDGES_HZ = np.geomspace(200, 3600, 17)
AUDIO_BATCH_BLOCKS = 256  # Decoded blocks per FFT call, whose overhead would otherwise dominate.
THUMBNAIL_SIZE = (16, 9)
MAX_VIDEO_STEPS_PER_SECOND = 30


@dataclass(frozen=True)
class SignatureParameters:
    """The thresholds for computing and comparing signatures."""

    min_overlap_seconds: float = 1.0  # Of audio that changes, or of any video.
    # An audio feature is the sign of a band's change in level, if that is large enough.
    level_change_steps: int = 3
    min_level_change_db: float = 1.0
    silence_level_db: float = -80.0  # Relative to a full-scale sine wave.
    max_band_range_db: float = 50.0  # A band this far below the loudest one holds only leakage and noise.
    # The best shift must stand out from all that are further away than this, which periodic audio does not.
    peak_radius_seconds: float = 0.25
    min_peak_ratio: float = 1.8
    min_peak_score: float = 10.0  # In standard deviations of independent features.
    # Most segments of the overlap must agree, which a jingle at the start of each part does not achieve.
    segment_count: int = 5
    min_audio_correlation: float = 0.1  # Two microphones in one room agree only in part.
    # Video is the same where two files differ by less than each changes within `motion_seconds`.
    motion_seconds: float = 0.4
    max_difference_ratio: float = 0.3  # Of squared differences. Noise alone gives about 1.
    thumbnail_noise_codes: float = 0.08  # Compression typically changes a static image by this much,
    max_compression_change_codes: float = 4.0  # and one thumbnail pixel by no more than this.
    # A cut that changes the image no more than this many times its neighboring steps is continuous.
    max_continuous_step_ratio: float = 4.0


DEFAULT_SIGNATURE_PARAMETERS = SignatureParameters()


@dataclass(frozen=True)
class AudioSignature:
    """How the spectrum changes over time, which depends little on the microphone, the gain and the codec."""

    features: Array  # int8 (steps, bands): 1 where the level rises, -1 where it falls, and otherwise 0.
    parameters: SignatureParameters

    @classmethod
    def from_video(cls, video: VideoReader, parameters: SignatureParameters) -> AudioSignature:
        """Return the signature of the sum of all audio tracks of `video`. It is empty if there is none."""
        band_count = len(AUDIO_BAND_EDGES_HZ) - 1
        power = np.zeros((0, band_count), np.float32)
        for stream_index in list_audio_stream_indices(video):
            blocks = read_mono_samples(video, stream_index, AUDIO_SAMPLE_RATE)
            track_power = np.concatenate([power[:0], *_iter_band_power(blocks)])
            shorter, power = sorted((power, track_power), key=len)
            power[: len(shorter)] += shorter
        levels = 10 * np.log10(np.maximum(power, 10 ** (parameters.silence_level_db / 10)))
        step_count = parameters.level_change_steps
        earlier, later = levels[:-step_count], levels[step_count:]
        louder = np.maximum(earlier, later)
        is_audible = louder > louder.max(1, keepdims=True) - parameters.max_band_range_db
        is_feature = is_audible & (abs(later - earlier) >= parameters.min_level_change_db)
        return cls((np.sign(later - earlier) * is_feature).astype(np.int8), parameters)

    @cached_property
    def is_distinctive(self) -> bool:
        """Whether a copy of this audio would be recognized. Silence, a hum or a loop would not."""
        return bool(self.measure_overlap_seconds(self))

    def measure_overlap_seconds(self, other: AudioSignature) -> float:
        """Return the seconds for which this audio and `other` record the same signal, or 0 if they do not."""
        parameters = self.parameters
        first, second = self.features, other.features
        if not (first.any() and second.any()):
            return 0.0
        first_counts, second_counts = _sum_overlaps(abs(first).sum(1), abs(second).sum(1))
        scores = _correlate_features(first, second) / np.maximum(first_counts * second_counts, 1) ** 0.25
        peak_index = int(scores.argmax())
        is_distant = (
            abs(np.arange(len(scores)) - peak_index) > parameters.peak_radius_seconds * AUDIO_STEPS_PER_SECOND
        )
        min_score = parameters.min_peak_ratio * scores[is_distant].max(initial=0)
        if scores[peak_index] < max(min_score, parameters.min_peak_score):
            return 0.0

        first, second = _crop_to_overlap(first, second, peak_index)
        products = (first * second)[first.any(1) & second.any(1)]
        if len(products) < parameters.min_overlap_seconds * AUDIO_STEPS_PER_SECOND:
            return 0.0
        segments = np.array_split(products, parameters.segment_count)
        correlation = np.median([segment.sum() / max(1, np.count_nonzero(segment)) for segment in segments])
        return len(first) / AUDIO_STEPS_PER_SECOND if correlation >= parameters.min_audio_correlation else 0.0


@dataclass(frozen=True)
class VideoSignature:
    """Luma thumbnails at a constant rate, which identify the same footage in another encoding or size."""

    thumbnails: Array  # float32 (steps, pixels).
    steps_per_second: float
    parameters: SignatureParameters

    @classmethod
    def from_video(cls, video: VideoReader, parameters: SignatureParameters) -> VideoSignature:
        """Decode all of `video`, and return its signature."""
        steps_per_second = min(float(video.frame_rate), MAX_VIDEO_STEPS_PER_SECOND)
        times, thumbnails = zip(
            *((frame.time, _create_thumbnail(frame)) for frame in video.read_frames()), strict=True
        )
        half_step_seconds = 0.5 / steps_per_second
        step_times = np.arange(times[0], times[-1] + half_step_seconds, 1 / steps_per_second)
        frame_indices = np.searchsorted(times, step_times + half_step_seconds) - 1
        return cls(np.array(thumbnails)[frame_indices], steps_per_second, parameters)

    def measure_overlap_seconds(self, other: VideoSignature) -> float:
        """Return the seconds for which this video and `other` show the same footage, or 0 if they do not.

        `other` is the later file. Only footage with motion counts, since any two static shots may be equal.
        """
        parameters = self.parameters
        first, second = self.thumbnails, other.thumbnails
        min_steps = max(2, parameters.min_overlap_seconds * self.steps_per_second)
        noise_energy = first.shape[1] * parameters.thumbnail_noise_codes**2
        if min(len(first), len(second)) < min_steps or self._is_continued_by(other, noise_energy):
            return 0.0
        step_counts, _ = _sum_overlaps(np.ones(len(first)), np.ones(len(second)))
        energies = _sum_overlaps(_compute_energy(first), _compute_energy(second))
        difference = np.add(*energies) - 2 * _correlate_features(first, second) + step_counts * noise_energy
        motion = np.minimum(*_sum_overlaps(self._compute_motion(), other._compute_motion()))
        is_match = (difference < parameters.max_difference_ratio * motion) & (step_counts >= min_steps)
        return float(step_counts[is_match].max(initial=0)) / self.steps_per_second

    def _compute_motion(self) -> Vector:
        """Return each thumbnail's summed squared difference from the one `motion_seconds` earlier.

        The result is (steps,), and the earliest steps are compared with the first. It is 0 where compression
        explains the difference, since two encodings of a static image change identically.
        """
        step_count = max(1, round(self.parameters.motion_seconds * self.steps_per_second))
        earlier_indices = np.maximum(np.arange(len(self.thumbnails)) - step_count, 0)
        changes = self.thumbnails - self.thumbnails[earlier_indices]
        return _compute_energy(changes) * (abs(changes).max(1) > self.parameters.max_compression_change_codes)

    def _is_continued_by(self, other: VideoSignature, noise_energy: float) -> bool:
        """Return whether motion continues smoothly from the last thumbnail to the first one of `other`.

        The files are then consecutive, even if a looping animation repeats in both. A summed squared
        difference between thumbnails of up to `noise_energy` is not motion.
        """
        thumbnails = np.concatenate([self.thumbnails[-2:], other.thumbnails[:2]])
        energy_before, cut_energy, energy_after = _compute_energy(np.diff(thumbnails, axis=0))
        max_step_energy = self.parameters.max_continuous_step_ratio * max(energy_before, energy_after)
        return bool(min(energy_before, energy_after) > noise_energy and cut_energy <= max_step_energy)


def read_thumbnail(video: VideoReader, time: float) -> Vector:
    """Return the luma thumbnail of the frame at `time` seconds, or of the nearest one.

    It is flat float32 code values, of `THUMBNAIL_SIZE`.
    """
    frame, frames, _ = seek_with_preroll(video.read_frames, time, 0.0, 0.0)
    assert frame
    with closing(frames):
        while frame.end <= time and (next_frame := next(frames, None)):
            frame = next_frame
    return _create_thumbnail(frame)


def _create_thumbnail(frame: Frame) -> Vector:
    """Return the luma of `frame` at `THUMBNAIL_SIZE`, as flat float32 code values."""
    luma = frame.get_planes()[0]
    # Averaging whole blocks first is far faster than one resize by a fractional factor.
    reduced = downsample_plane(luma, max(1, min(luma.shape) // (4 * THUMBNAIL_SIZE[0])))
    return cv2.resize(reduced.astype(np.float32), THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA).ravel()


def _iter_band_power(blocks: Iterator[Vector]) -> Iterator[Array]:
    """Yield the (steps, bands) spectral power of consecutive mono `blocks` at `AUDIO_SAMPLE_RATE`.

    The bands lie between `AUDIO_BAND_EDGES_HZ`, and a full-scale sine has a power of about 1.
    """
    window = np.hanning(AUDIO_WINDOW_SAMPLES).astype(np.float32) * 4 / AUDIO_WINDOW_SAMPLES
    edge_bins = np.rint(AUDIO_BAND_EDGES_HZ * AUDIO_WINDOW_SAMPLES / AUDIO_SAMPLE_RATE).astype(int)
    samples = np.empty(0, np.float32)
    for batch in batched(blocks, AUDIO_BATCH_BLOCKS, strict=False):
        samples = np.concatenate([samples, *batch])
        if len(samples) >= AUDIO_WINDOW_SAMPLES:
            windows = sliding_window_view(samples, AUDIO_WINDOW_SAMPLES)[::AUDIO_HOP_SAMPLES]
            yield np.add.reduceat(abs(np.fft.rfft(windows * window)) ** 2, edge_bins, 1)[:, :-1]
            samples = samples[len(windows) * AUDIO_HOP_SAMPLES :]


def _compute_energy(values: Array) -> Vector:
    """Return the sum of squares of each row of the (steps, features) `values`."""
    return np.einsum("ij,ij->i", values, values, dtype=np.float64)


def _correlate_features(first: Array, second: Array) -> Vector:
    """Return the cross-correlation of two (steps, features) arrays at each shift, summed over features.

    It is not normalized, and has `len(first) + len(second) - 1` values.
    """
    shift_count = len(first) + len(second) - 1
    fft_length = cv2.getOptimalDFTSize(shift_count)
    spectrum = np.zeros(fft_length // 2 + 1, complex)
    for first_column, second_column in zip(first.T, second[::-1].T, strict=True):
        first_spectrum = np.fft.rfft(first_column.astype(float), fft_length)
        spectrum += first_spectrum * np.fft.rfft(second_column.astype(float), fft_length)
    return np.fft.irfft(spectrum, fft_length)[:shift_count]


def _sum_overlaps(first: Vector, second: Vector) -> tuple[Vector, Vector]:
    """Return the sums of `first` and of `second` over the steps in which they overlap, for each shift."""
    shifts = np.arange(1 - len(second), len(first))
    starts = np.maximum(shifts, 0)
    stops = np.minimum(shifts + len(second), len(first))
    first_sums = np.cumulative_sum(first, dtype=float, include_initial=True)
    second_sums = np.cumulative_sum(second, dtype=float, include_initial=True)
    return first_sums[stops] - first_sums[starts], second_sums[stops - shifts] - second_sums[starts - shifts]


def _crop_to_overlap(first: Array, second: Array, shift_index: int) -> tuple[Array, Array]:
    """Return the rows of `first` and of `second` that overlap at one shift.

    `shift_index` indexes an array over all shifts, such as the result of `_correlate_features`.
    """
    shift = shift_index + 1 - len(second)
    first, second = first[max(0, shift) :], second[max(0, -shift) :]
    return first[: len(second)], second[: len(first)]
