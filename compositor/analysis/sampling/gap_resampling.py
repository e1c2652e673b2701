"""Sampling of the gaps that the keyframe scan skipped, where the page differs between their two ends.

A gap is a run of undecoded frames between two keyframes, and a sample is a range of frames that one image
represents.
"""

from collections.abc import Sequence
from concurrent.futures import Executor, Future
from contextlib import closing
from dataclasses import replace

from compositor.analysis.parameters.sampling import SamplingParameters
from compositor.analysis.sampling.frame_sampler import FrameSampler, downsample_luma
from compositor.analysis.sampling.frame_table import FrameTable
from compositor.analysis.sampling.sample_store import FrameSample, SampleTable, encode_sample_image
from compositor.core.concurrency import get_cpu_count, map_ordered
from compositor.core.progress import ProgressCallback, Stage
from compositor.media.decode.video_reader import VideoReader
from compositor.media.frame import Frame

type _EncodedSamples = list[tuple[FrameSample, bytes]]


class GapResampler:
    """Decodes and samples gaps. A gap's ID is the ID of the sample that follows it in `sample_table`."""

    def __init__(
        self,
        video: VideoReader,
        frame_table: FrameTable,
        sample_table: SampleTable,
        prefetch_executor: Executor,
        parameters: SamplingParameters,
    ) -> None:
        self._video = video
        self._frame_table = frame_table
        self._sample_table = sample_table
        self._prefetch_executor = prefetch_executor
        self._parameters = parameters
        self._prefetched: dict[int, Future[_EncodedSamples]] = {}

    def prefetch_gap(self, gap_id: int) -> None:
        """Start to decode, in the background, a gap that `resample_gaps` is likely to need."""
        if len(self._prefetched) < self._parameters.max_prefetched_gap_count:
            self._prefetched[gap_id] = self._prefetch_executor.submit(
                self._sample_frames, *self._get_bounding_frames(gap_id)
            )

    def resample_gaps(
        self, gap_ids: Sequence[int], progress: ProgressCallback
    ) -> tuple[SampleTable, FrameTable]:
        """Return the sample table with the gaps' samples appended, and the frame table without those gaps.

        Existing sample IDs stay valid. Prefetches that have not started are canceled.
        """
        started = {gap_id: future for gap_id, future in self._prefetched.items() if not future.cancel()}
        self._prefetched = {}

        def sample_gap(gap_id: int) -> _EncodedSamples:
            if gap_id in started:
                return started.pop(gap_id).result()
            return self._sample_frames(*self._get_bounding_frames(gap_id))

        store = self._sample_table.store
        samples = list(self._sample_table.samples)
        locations = list(self._sample_table.image_locations)
        results = map_ordered(sample_gap, gap_ids, min(get_cpu_count(), self._parameters.max_decoder_count))
        for done_count, (gap_samples, gap_id) in enumerate(zip(results, gap_ids, strict=True), 1):
            next_sample = samples[gap_id]
            frame_before, frame_after = self._get_bounding_frames(gap_id)
            for sample, jpeg in gap_samples:
                if sample.first_frame <= frame_after <= sample.last_frame:
                    cut_mask = sample.cut_mask if sample.first_frame == frame_after else None
                    samples[gap_id] = replace(next_sample, cut_mask=cut_mask, follows_gap=False)
                first_frame = max(sample.first_frame, frame_before + 1)
                last_frame = min(sample.last_frame, frame_after - 1)
                if first_frame <= last_frame:
                    samples.append(
                        FrameSample(first_frame, last_frame, sample.cut_mask, next_sample.shot_index)
                    )
                    locations.append(store.add_image(jpeg))
            progress(Stage.LOCATING_CHANGES, done_count / len(gap_ids))
        frames_after_gaps = {samples[gap_id].first_frame for gap_id in gap_ids}
        skipped_frames = [
            gap for gap in self._frame_table.skipped_frames if gap.stop not in frames_after_gaps
        ]
        return (
            SampleTable(tuple(samples), tuple(locations), store),
            replace(self._frame_table, skipped_frames=skipped_frames),
        )

    def _get_bounding_frames(self, gap_id: int) -> tuple[int, int]:
        """Return the indices of the frame before the gap and of the frame after it."""
        samples = self._sample_table.samples
        return samples[gap_id - 1].last_frame, samples[gap_id].first_frame

    def _sample_frames(self, frame_before: int, frame_after: int) -> _EncodedSamples:
        """Decode from frame index `frame_before` through `frame_after`, and return (sample, JPEG) pairs.

        A sample with no frame strictly between the two has empty bytes.
        """
        samples: _EncodedSamples = []

        def encode_sample(sample: FrameSample, frame: Frame) -> None:
            is_in_gap = frame_before < sample.last_frame and sample.first_frame < frame_after
            jpeg = encode_sample_image(frame, self._parameters.jpeg_quality) if is_in_gap else b""
            samples.append((sample, jpeg))

        sampler = FrameSampler(self._parameters, encode_sample)
        start_time = self._frame_table.times[frame_before]
        with closing(self._video.read_frames(start_time, thread_count=1)) as frames:
            # The sampler needs one more frame to classify `frame_after`.
            for index, frame in zip(range(frame_before, frame_after + 2), frames, strict=False):
                sampler.add_frame(index, frame.time, frame, downsample_luma(frame, self._parameters))
        sampler.flush()
        return samples
