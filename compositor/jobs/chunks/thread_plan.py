"""How rendering divides the CPU cores between workers and codec threads."""

import math
from dataclasses import dataclass
from typing import Self

from compositor.media.decode.video_reader import get_queue_depth
from compositor.render.output_format import OutputFormat


@dataclass(frozen=True)
class ThreadingParameters:
    """The tuning constants from which a `ThreadPlan` is computed."""

    cores_per_worker: int = 4  # One thread renders a chunk, and the codecs need about three to keep up.
    max_encoder_threads: int = 6  # Each buffers its own frames. Further cores go to more workers.
    encoder_threads_per_core: float = 1.5
    min_queue_frames: int = 4
    # Within these three limits, one chunk per core with single-threaded codecs is faster than codec threads.
    single_threaded_max_cores: int = 2
    single_threaded_max_pixels: int = 1920 * 1088  # Two chunks of this frame size fit in 1 GB.
    # With these x264 presets, encoding is about half of the work.
    single_threaded_presets: tuple[str, ...] = ("ultrafast", "superfast", "veryfast")
    # A single-threaded worker decodes, renders and encodes a batch at a time, which stays in the CPU caches.
    min_batch_frames: int = 4
    max_batch_frames: int = 7  # A batch grows to this size while another worker is rendering.


DEFAULT_THREADING_PARAMETERS = ThreadingParameters()


@dataclass(frozen=True)
class ThreadPlan:
    """The thread counts and buffer sizes for rendering one output on one machine."""

    cpu_count: int
    worker_count: int  # Chunks that are rendered at the same time.
    has_single_threaded_codecs: bool
    encoder_thread_count: int
    queue_frames: int  # Rendered frames that may wait for each worker's encoder.
    min_batch_frames: int
    max_batch_frames: int

    @classmethod
    def from_output_format(
        cls,
        output_format: OutputFormat,
        cpu_count: int,
        parameters: ThreadingParameters = DEFAULT_THREADING_PARAMETERS,
    ) -> Self:
        """Choose the thread counts for `cpu_count` cores. A nonzero option `lanes` sets the worker count."""
        options = output_format.options
        frame_pixels = max(math.prod(output_format.size), math.prod(output_format.source.size))
        is_single_threaded = (
            cpu_count <= parameters.single_threaded_max_cores
            and frame_pixels <= parameters.single_threaded_max_pixels
            and options.encoder == "libx264"
            and options.encoder_speed in parameters.single_threaded_presets
        )
        if is_single_threaded:
            worker_count = options.lanes or cpu_count
            encoder_thread_count = 1
        else:
            worker_count = options.lanes or max(1, cpu_count // parameters.cores_per_worker)
            encoder_thread_count = min(
                parameters.max_encoder_threads, int(cpu_count * parameters.encoder_threads_per_core)
            )
        total_queue_frames = get_queue_depth(output_format.size)
        return cls(
            cpu_count=cpu_count,
            worker_count=worker_count,
            has_single_threaded_codecs=is_single_threaded,
            encoder_thread_count=encoder_thread_count,
            queue_frames=max(parameters.min_queue_frames, total_queue_frames // worker_count),
            min_batch_frames=parameters.min_batch_frames if is_single_threaded else 1,
            max_batch_frames=parameters.max_batch_frames if is_single_threaded else 1,
        )

    def has_idle_core(self, unfinished_run_count: int) -> bool:
        """Return whether a worker should use extra threads while that many runs of chunks are unfinished.

        While every core has a single-threaded worker, more threads would only evict each other's caches.
        """
        busy_worker_count = min(self.worker_count, unfinished_run_count)
        return not self.has_single_threaded_codecs or busy_worker_count < self.cpu_count
