"""The rendering task: decodes, renders, encodes and stores chunks on a pool of threads.

A run is a list of consecutive chunks that one thread renders from one decoder.
"""

from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, as_completed
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby, takewhile
from threading import Event, Lock

import msgspec

from compositor.core.concurrency import BatchScheduler, get_cpu_count, open_thread_pool, prefetch
from compositor.core.progress import ProgressCallback, Stage
from compositor.jobs.chunks.encoder_settings import build_encoder_settings
from compositor.jobs.chunks.partition import Chunk
from compositor.jobs.chunks.run_renderer import RunRenderer
from compositor.jobs.chunks.thread_plan import ThreadPlan
from compositor.jobs.execution.process_state import trim_heap
from compositor.jobs.inputs import JobInputs
from compositor.jobs.measure import open_plates
from compositor.jobs.store import JobStore
from compositor.media.decode.container_pool import AUTO_THREAD_COUNT
from compositor.media.decode.video_reader import VideoReader
from compositor.media.encode.video_encoder import EncodedSegment, encode_frames
from compositor.media.frame import Frame
from compositor.options import Options
from compositor.plan.issues import RECORDING_SCREEN_NUMBER, Issue
from compositor.render.output_format import OutputFormat

MAX_RUN_CHUNKS = 10


@dataclass(frozen=True)
class EncodedChunk:
    """A finished chunk, as the store holds it."""

    segment: EncodedSegment
    issues: list[Issue]
    unplanned_change_times: list[float]  # When a screen changed within a span of the plan, in seconds.


def render_chunks(
    inputs: JobInputs, chunks: Sequence[Chunk], store: JobStore, options: Options, progress: ProgressCallback
) -> None:
    """Render `chunks`, which are in ascending order, into `store`. This is a task for a `Runner`."""
    ChunkWorker(inputs, chunks, store, options, progress).render_all_runs()


def group_into_runs(chunks: Sequence[Chunk], worker_count: int) -> list[list[Chunk]]:
    """Group `chunks` into runs: consecutive chunks that share one decoder, and so need only one seek.

    The runs get shorter toward the end, so that `worker_count` threads finish at about the same time.
    """
    runs: list[list[Chunk]] = []
    remaining_capacity = 0
    for index, chunk in enumerate(chunks):
        if not remaining_capacity or runs[-1][-1].end != chunk.start:
            runs.append([])
            remaining_capacity = min(MAX_RUN_CHUNKS, max(1, (len(chunks) - index) // worker_count))
        runs[-1].append(chunk)
        remaining_capacity -= 1
    return runs


class ChunkWorker:
    """Renders chunks into the store, one run per thread. The grouping into runs does not affect the bytes."""

    def __init__(
        self,
        inputs: JobInputs,
        chunks: Sequence[Chunk],
        store: JobStore,
        options: Options,
        progress: ProgressCallback,
    ) -> None:
        """Group `chunks` into runs. They must be non-empty, in ascending order, and from one plan."""
        self._inputs = inputs
        self._store = store
        self._output_format = OutputFormat(inputs.video, options)
        self._encoder_settings = build_encoder_settings(self._output_format, chunks[0].encoder_thread_count)
        self._plates = open_plates(inputs, chunks[0].shots, store)
        self._progress = _RenderProgress(inputs.video, chunks, progress)
        self._thread_plan = ThreadPlan.from_output_format(self._output_format, get_cpu_count())
        self._batch_scheduler = BatchScheduler(
            self._thread_plan.min_batch_frames, self._thread_plan.max_batch_frames
        )
        self._runs = group_into_runs(chunks, self._thread_plan.worker_count)
        self._unfinished_run_indices = set(range(len(self._runs)))
        self._cancellation = Event()

    def render_all_runs(self) -> None:
        """Render every run. After an exception, the other threads stop at their next frame."""
        with open_thread_pool(self._thread_plan.worker_count) as executor:
            try:
                futures = [executor.submit(self._render_run, index) for index in range(len(self._runs))]
                for future in as_completed(futures):
                    future.result()
            finally:
                self._cancellation.set()

    def _render_run(self, run_index: int) -> None:
        """Encode and store each chunk of one run. Once a core is idle, rendering moves to another thread."""
        run = self._runs[run_index]
        renderer = RunRenderer(run, self._output_format, self._plates)
        pending_chunks = {chunk.entry_name: chunk for chunk in run}
        rendered_frames = prefetch(
            self._iter_rendered_frames(run, renderer), self._thread_plan.queue_frames, self._has_idle_core
        )
        with closing(rendered_frames):
            for entry_name, chunk_frames in groupby(rendered_frames, lambda pair: pair[0].entry_name):
                self._encode_chunk(
                    pending_chunks.pop(entry_name), self._monitor_frames(chunk_frames), renderer
                )
        # A chunk has no frames if it lies in a gap: damage, or a still period of a screen recording.
        for chunk in pending_chunks.values():
            self._encode_chunk(chunk, (), renderer)
        self._unfinished_run_indices.remove(run_index)

    def _iter_rendered_frames(
        self, run: Sequence[Chunk], renderer: RunRenderer
    ) -> Generator[tuple[Chunk, Frame]]:
        """Decode and render the frames of `run` in batches, and yield each output frame with its chunk."""
        decoder_thread_count = AUTO_THREAD_COUNT if self._has_idle_core() else 1
        decoded_frames = self._inputs.video.read_frames(
            run[0].lead_in_start, decoder_thread_count, self._output_format.pixel_format
        )
        with closing(prefetch(decoded_frames, has_idle_core=self._has_idle_core)) as frames:
            run_frames = takewhile(lambda frame: frame.time < run[-1].end, frames)
            for batch in self._batch_scheduler.iter_batches(run_frames):
                with self._batch_scheduler.mark_busy():
                    rendered_batch = deque(filter(None, map(renderer.render_frame, batch)))
                # Keep no reference to a frame after it is yielded, so that it is freed once it is encoded.
                batch.clear()
                while rendered_batch:
                    yield rendered_batch.popleft()

    def _monitor_frames(self, chunk_frames: Iterable[tuple[Chunk, Frame]]) -> Iterator[Frame]:
        """Yield each frame after reporting its progress. Raise CancelledError once rendering is aborted."""
        for chunk, frame in chunk_frames:
            if self._cancellation.is_set():
                raise CancelledError
            self._progress.report_frame(chunk, frame)
            yield frame

    def _encode_chunk(self, chunk: Chunk, frames: Iterable[Frame], renderer: RunRenderer) -> None:
        """Encode `frames`, and store them as `chunk` with the diagnostics from `renderer`."""
        segment = encode_frames(frames, chunk.keyframe_times, self._inputs.video, self._encoder_settings)
        diagnostics = renderer.get_diagnostics(chunk)
        has_decode_error = any(issue.screen == RECORDING_SCREEN_NUMBER for issue in diagnostics.issues)
        if has_decode_error or not segment.frames:
            self._inputs.require_unchanged()
        encoded_chunk = EncodedChunk(segment, diagnostics.issues, diagnostics.unplanned_change_times)
        self._store.write_entry(chunk.entry_name, msgspec.msgpack.encode(encoded_chunk))
        trim_heap()

    def _has_idle_core(self) -> bool:
        """Return whether a core is free for extra decoding and rendering threads."""
        return self._thread_plan.has_idle_core(len(self._unfinished_run_indices))


class _RenderProgress:
    """Combines the progress of chunks that several threads render, and serializes calls to the callback."""

    def __init__(self, video: VideoReader, chunks: Sequence[Chunk], progress: ProgressCallback) -> None:
        self._video = video
        self._progress = progress
        self._lock = Lock()
        self._total_fraction = max(sum(self._get_fraction(chunk, chunk.end) for chunk in chunks), 1e-9)
        self._fraction_by_entry = {chunk.entry_name: 0.0 for chunk in chunks}

    def report_frame(self, chunk: Chunk, frame: Frame) -> None:
        """Report that `chunk` is rendered up to the end of `frame`."""
        with self._lock:
            self._fraction_by_entry[chunk.entry_name] = self._get_fraction(chunk, frame.end)
            completed_fraction = sum(self._fraction_by_entry.values())
            self._progress(Stage.RENDERING, min(1.0, completed_fraction / self._total_fraction))

    def _get_fraction(self, chunk: Chunk, time: float) -> float:
        """Return the fraction of the video's time range that lies between `chunk.start` and `time`."""
        return self._video.get_progress_fraction(time) - self._video.get_progress_fraction(chunk.start)
