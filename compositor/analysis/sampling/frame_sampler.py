"""Change-driven selection of the frames in which pages are recognized.

A frame is sampled on each side of every abrupt change, so that a cut between slides is exact without
decoding again. A gradual change is sampled once it has ended.

A sample is a range of frames that one image represents. Changes are measured in cells of
`CHANGE_CELL_PIXELS`, and a gap is a run of frames that the keyframe scan skipped.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from compositor.analysis.parameters.sampling import SamplingParameters
from compositor.analysis.sampling.sample_store import FrameSample
from compositor.analysis.token_bucket import TokenBucket
from compositor.imaging.filters import downsample_plane
from compositor.imaging.morphology import dilate_image
from compositor.media.frame import Frame
from compositor.numeric.arrays import Array, FloatImage, Mask
from compositor.numeric.jit import compile_kernel

CHANGE_CELL_PIXELS = 8


@dataclass(frozen=True)
class MeasuredFrame[Payload]:
    """One frame, with its change since the previous frame."""

    index: int
    time: float
    payload: Payload  # The caller's data for this frame.
    small_luma: FloatImage
    cell_change: FloatImage  # The RMS difference in each cell, in code values.
    change_threshold: float  # The difference that this frame's noise does not reach.


def downsample_luma(frame: Frame, parameters: SamplingParameters) -> FloatImage:
    """Return the luma of `frame`, averaged down by an integer factor to about the working size."""
    luma = frame.get_planes()[0]
    return downsample_plane(luma, max(1, round(max(luma.shape) / parameters.working_side_pixels)))


class FrameSampler[Payload]:
    """Groups a stream of frames into samples.

    `on_start` receives the first frame of each sample. `on_complete` receives the finished sample and the
    payload of its last frame, which is the one that the camera's encoder has refined the most.
    """

    def __init__(
        self,
        parameters: SamplingParameters,
        on_complete: Callable[[FrameSample, Payload], None],
        on_start: Callable[[MeasuredFrame[Payload]], None] = lambda frame: None,
    ) -> None:
        self._parameters = parameters
        self._on_complete = on_complete
        self._on_start = on_start
        self._cut_budget = TokenBucket(parameters.max_cut_burst_count, parameters.max_cut_burst_count)
        self._previous: MeasuredFrame[Payload] | None = None
        self._current: MeasuredFrame[Payload] | None = None
        self._last_change_times: Array | float = 0.0  # For each cell, in seconds.
        # The open sample.
        self._first: MeasuredFrame[Payload] | None = None
        self._last: MeasuredFrame[Payload] | None = None
        self._cut_mask: Mask | None = None
        self._follows_gap = False
        self._has_changed_since_last = False

    def add_frame(
        self, index: int, time: float, payload: Payload, small_luma: FloatImage
    ) -> MeasuredFrame[Payload]:
        """Add a frame at `time` in seconds, and return it with its change since the previous frame.

        `small_luma` is its reduced luma in code values, and `payload` is passed to the callbacks. A frame is
        classified one call later, since that needs both neighbors. `index` may skip frames, which makes a
        gap.
        """
        parameters = self._parameters
        current = self._current
        change = _compute_cell_change(small_luma, current.small_luma if current else small_luma)
        noise_rank = change.size // 3
        noise = np.partition(change, noise_rank, axis=None)[noise_rank]
        threshold = min(
            max(parameters.change_noise_ratio * noise, parameters.min_change_threshold),
            parameters.max_change_threshold,
        )
        frame = MeasuredFrame(index, time, payload, small_luma, change, threshold)
        if self._previous and current:
            self._classify_frame(self._previous, current, frame)
        elif not current:
            self._select_frame(frame)
        self._previous = current
        self._current = frame
        return frame

    def flush(self) -> None:
        """End the stream: include the last frame in a sample, and pass the open sample to `on_complete`."""
        if frame := self._current:
            self._has_changed_since_last |= bool((frame.cell_change > frame.change_threshold).any())
            self._select_frame(frame)
            self._complete_sample()

    def _classify_frame(
        self,
        previous: MeasuredFrame[Payload],
        frame: MeasuredFrame[Payload],
        next_frame: MeasuredFrame[Payload],
    ) -> None:
        """Call `_select_frame` if `frame` follows a gap, is a cut or ends a gradual change.

        It is also called after `max_interval_seconds` without a selection. At a gap or a cut, `previous` is
        selected first. A cut consumes a token, and counts as a gradual change if there is none.
        """
        assert self._last
        parameters = self._parameters
        if frame.index > previous.index + 1:
            self._select_frame(previous)
            self._select_frame(frame, follows_gap=True)
            return
        change_mask = frame.cell_change > frame.change_threshold
        self._cut_budget.refill((frame.time - previous.time) * parameters.cuts_per_second)
        if change_mask.any():
            adjacent_change = dilate_image(np.maximum(previous.cell_change, next_frame.cell_change), 1)
            cut_mask = change_mask & (frame.cell_change > parameters.abrupt_change_ratio * adjacent_change)
            self._last_change_times = np.where(
                dilate_image(change_mask, 1), frame.time, self._last_change_times
            )
            if cut_mask.any() and self._cut_budget.has_token:
                self._cut_budget.consume()
                self._select_frame(previous)
                self._select_frame(frame, cut_mask)
                return
            self._has_changed_since_last = True
        elapsed_seconds = frame.time - self._last.time
        if elapsed_seconds >= parameters.max_interval_seconds or (
            elapsed_seconds >= parameters.min_interval_seconds and self._has_stable_change(frame)
        ):
            self._select_frame(frame)

    def _has_stable_change(self, frame: MeasuredFrame[Payload]) -> bool:
        """Return whether some cell differs from the open sample and has stopped changing."""
        is_stable = frame.time - self._last_change_times >= self._parameters.min_stable_seconds
        return bool((self._find_changed_cells(frame) & is_stable).any())

    def _find_changed_cells(self, frame: MeasuredFrame[Payload]) -> Mask:
        """Return the cells in which `frame` differs from the first frame of the open sample."""
        assert self._first
        return _compute_cell_change(frame.small_luma, self._first.small_luma) > frame.change_threshold

    def _select_frame(
        self, frame: MeasuredFrame[Payload], cut_mask: Mask | None = None, follows_gap: bool = False
    ) -> None:
        """Extend the open sample to `frame`, or start a new sample there if anything has changed.

        `cut_mask` holds the cells that changed abruptly at `frame`, and always starts a new sample.
        `follows_gap` is recorded only if a new sample starts.
        """
        if frame is self._last:
            return
        if (
            self._first is None
            or cut_mask is not None
            or self._has_changed_since_last
            or self._find_changed_cells(frame).any()
        ):
            self._complete_sample()
            self._first = frame
            self._cut_mask = cut_mask
            self._follows_gap = follows_gap
            self._on_start(frame)
        self._last = frame
        self._has_changed_since_last = False

    def _complete_sample(self) -> None:
        """Pass the open sample, if any, to `on_complete` with the payload of its last frame."""
        if self._first and self._last:
            sample = FrameSample(self._first.index, self._last.index, self._cut_mask, 0, self._follows_gap)
            self._on_complete(sample, self._last.payload)


@compile_kernel
def _compute_cell_change(first: FloatImage, second: FloatImage) -> FloatImage:
    """Return the RMS difference of two (h, w) images in each cell. Partial cells are padded with zeros."""
    height, width = first.shape
    cell_sums = np.zeros((-(-height // CHANGE_CELL_PIXELS), -(-width // CHANGE_CELL_PIXELS)), np.float32)
    column_sums = np.zeros(cell_sums.shape[1] * CHANGE_CELL_PIXELS, np.float32)
    for row in range(cell_sums.shape[0]):
        column_sums[:] = 0
        for y in range(row * CHANGE_CELL_PIXELS, min(height, (row + 1) * CHANGE_CELL_PIXELS)):
            for x in range(width):
                difference = first[y, x] - second[y, x]
                column_sums[x] += difference * difference
        for x in range(width):
            cell_sums[row, x // CHANGE_CELL_PIXELS] += column_sums[x]
    return np.sqrt(cell_sums / np.float32(CHANGE_CELL_PIXELS * CHANGE_CELL_PIXELS))
