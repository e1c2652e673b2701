"""Error-tolerant demuxing, and repair of out-of-order timestamps."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import av
from av.container import InputContainer

from compositor.core.errors import InputError

MAX_CONSECUTIVE_READ_ERRORS = 10_000  # Ends the retries if the demuxer never advances.


@dataclass
class Timestamped[Item]:
    """A packet or decoded frame, with a timestamp in its stream's time base."""

    item: Item
    pts: int
    follows_loss: bool = False  # Whether data was lost between the previous item and this one.


def read_packets(container: InputContainer) -> Iterator[av.Packet | None]:
    """Yield each non-empty packet of `container`, and None for each read error, after which it retries."""
    error_count = 0
    while error_count < MAX_CONSECUTIVE_READ_ERRORS:
        try:
            for packet in container.demux():
                if packet.size:
                    error_count = 0
                    yield packet
            return
        except av.FFmpegError:
            error_count += 1
            yield None


def repair_timestamps[Item](
    items: Iterator[Timestamped[Item]], max_jitter_ticks: float, max_stale_count: int, path: Path
) -> Iterator[Timestamped[Item]]:
    """Yield `items` with strictly increasing `pts`, modifying them in place.

    A timestamp that goes back by at most `max_jitter_ticks` is moved to just after its predecessor's. An
    item that is further out of order is dropped, and the next one is marked with `follows_loss`.

    Raises:
        InputError: More than `max_stale_count` consecutive timestamps are in the past. It names `path`.
    """
    # One item is held back, because only its successor shows whether its timestamp is too large.
    pending = next(items, None)
    if pending is None:
        return
    last_yielded_pts = None
    stale_count = 0
    for current in items:
        if current.pts >= pending.pts - max_jitter_ticks:
            current.pts = max(current.pts, pending.pts + 1)
            current.follows_loss |= stale_count > 0
            yield pending
            last_yielded_pts = pending.pts
            pending = current
            stale_count = 0
        elif last_yielded_pts is None or current.pts > last_yielded_pts:  # `pending` is the outlier.
            current.follows_loss = True
            pending = current
        else:
            stale_count += 1
            if stale_count > max_stale_count:
                raise InputError(
                    f"the timestamps of {path} restart in the middle: give its clips as separate files"
                )
    yield pending
