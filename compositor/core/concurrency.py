"""Thread helpers: pools, prefetching, ordered parallel map and batching."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import get_ident


def get_cpu_count() -> int:
    """Return the number of logical CPUs that this process may use."""
    return os.process_cpu_count() or 1


@contextmanager
def open_thread_pool(thread_count: int) -> Iterator[ThreadPoolExecutor]:
    """Open a thread pool that, on exit, cancels its queued tasks and waits for the running ones."""
    executor = ThreadPoolExecutor(thread_count)
    try:
        yield executor
    finally:
        executor.shutdown(cancel_futures=True)


def prefetch[Item](
    items: Iterator[Item], queue_depth: int = 4, has_idle_core: Callable[[], bool] = lambda: True
) -> Generator[Item]:
    """Yield `items`, produced on a background thread at most `queue_depth` items in advance.

    No item may be None. Items are produced on the calling thread until `has_idle_core` first returns True.
    An exception in the producer is raised in the caller. Closing the result stops the thread and closes
    `items`.
    """
    try:
        while not has_idle_core():
            if (item := next(items, None)) is None:
                return
            yield item
        with open_thread_pool(1) as executor:
            futures = deque(executor.submit(next, items, None) for _ in range(queue_depth))
            while (item := futures.popleft().result()) is not None:
                futures.append(executor.submit(next, items, None))
                yield item
    finally:
        if isinstance(items, Generator):
            items.close()


def map_ordered[Item, Value](
    function: Callable[[Item], Value], items: Iterable[Item], thread_count: int
) -> Generator[Value]:
    """Yield `function(item)` in input order, computed on `thread_count` threads.

    `items` is consumed on the calling thread, about `2 * thread_count` items in advance of the results.
    """
    with open_thread_pool(thread_count) as executor:
        yield from executor.map(function, items, buffersize=2 * thread_count)


class BatchScheduler:
    """Sizes the batches of several threads so that they contend less for the GIL.

    While one thread is in its Python-heavy section, the others go on filling their batches, which is work
    that releases the GIL, such as decoding. No thread is ever blocked.
    """

    def __init__(self, min_batch_size: int, max_batch_size: int) -> None:
        self._min_batch_size = min_batch_size
        self._max_batch_size = max_batch_size
        self._busy_thread_ids = set[int]()

    @contextmanager
    def mark_busy(self) -> Iterator[None]:
        """Mark the enclosed block as the calling thread's Python-heavy section."""
        self._busy_thread_ids.add(get_ident())
        try:
            yield
        finally:
            self._busy_thread_ids.remove(get_ident())

    def iter_batches[Item](self, items: Iterator[Item]) -> Iterator[list[Item]]:
        """Yield `items` in lists of `min_batch_size`, or up to `max_batch_size` while a thread is busy."""
        batch = list[Item]()
        for item in items:
            batch.append(item)
            if len(batch) >= (self._max_batch_size if self._busy_thread_ids else self._min_batch_size):
                yield batch
                batch = []
        if batch:
            yield batch
