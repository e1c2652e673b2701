"""A pool of open containers for one recording, each with its own video decoder."""

from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from typing import NamedTuple

import av
from av.container import InputContainer

from compositor.media.decode.recording import Recording

AUTO_THREAD_COUNT = 0  # FFmpeg then starts one decoder thread for each core.


class _PoolEntry(NamedTuple):
    container: InputContainer
    stream: av.VideoStream
    exit_stack: ExitStack  # Closes the container.


class ContainerPool:
    """Opens containers on demand, and reuses them within `keep_open`. Several threads may acquire at once."""

    def __init__(self, recording: Recording, stream_index: int, is_seekable: bool) -> None:
        """Create an empty pool for the video stream at `stream_index`.

        Unless `is_seekable`, no container is ever reused.
        """
        self._recording = recording
        self._stream_index = stream_index
        self._is_seekable = is_seekable
        self._idle_by_thread_count: dict[int, deque[_PoolEntry]] | None = None  # None outside `keep_open`.

    @contextmanager
    def keep_open(self) -> Iterator[None]:
        """Reuse released containers until exit. Opening one costs as much as decoding several frames."""
        idle_by_thread_count: dict[int, deque[_PoolEntry]] = defaultdict(deque)
        self._idle_by_thread_count = idle_by_thread_count
        try:
            yield
        finally:
            self._idle_by_thread_count = None
            for entry in chain.from_iterable(idle_by_thread_count.values()):
                entry.exit_stack.close()

    @contextmanager
    def acquire(
        self, thread_count: int = AUTO_THREAD_COUNT, for_seeking: bool = False
    ) -> Iterator[tuple[InputContainer, av.VideoStream]]:
        """Provide a container and its video stream, whose decoder uses `thread_count` threads.

        The container is at the start of the recording. With `for_seeking` it may be a reused one at any
        position, so the caller must seek.
        """
        is_reusable = for_seeking and self._is_seekable
        entry = None
        if is_reusable and self._idle_by_thread_count:
            with suppress(IndexError):
                entry = self._idle_by_thread_count[thread_count].pop()
        entry = entry or self._open_entry(thread_count)
        try:
            yield entry.container, entry.stream
        finally:
            if is_reusable and self._idle_by_thread_count is not None:
                self._idle_by_thread_count[thread_count].append(entry)
            else:
                entry.exit_stack.close()

    def _open_entry(self, thread_count: int) -> _PoolEntry:
        """Open a new container, whose video decoder uses `thread_count` threads. The caller closes it."""
        exit_stack = ExitStack()
        container = exit_stack.enter_context(self._recording.open())
        stream = container.streams[self._stream_index]
        assert isinstance(stream, av.VideoStream)
        stream.codec_context.thread_type = "AUTO"
        stream.codec_context.thread_count = thread_count
        return _PoolEntry(container, stream, exit_stack)
