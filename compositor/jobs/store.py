"""The cache directory beside an output, which makes its job resumable, and the lock on that output."""

import time
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import filelock

from compositor.core.errors import BusyError
from compositor.core.input_files import translate_read_errors
from compositor.core.output_files import TEMPORARY_SUFFIX, stage_outputs, translate_write_errors

STORE_DIRECTORY_SUFFIX = ".chunks"
CHUNK_SUFFIX = ".chunk"
ANALYSIS_SUFFIX = ".analysis"
PLATES_SUFFIX = ".plates"
LOCK_FILE_NAME = "lock"
LOCK_POLL_INTERVAL_SECONDS = 0.5
CHECKSUM_BYTES = 4


@dataclass(frozen=True)
class JobStore:
    """A job's cache of analyses, clean plates and chunks. Each entry is a file of a CRC-32 and the data."""

    directory: Path

    def write_entry(self, name: str, data: bytes) -> None:
        """Create or replace the entry `name` atomically."""
        path = self.directory / name
        with stage_outputs([path], (), overwrite=True) as temporary_paths:
            temporary_paths[path].write_bytes(_compute_checksum(data) + data)

    def read_entry(self, name: str) -> bytes | None:
        """Return the data of the entry `name`, or None if it is missing or corrupt."""
        path = self.directory / name
        content = b""
        with translate_read_errors(path), suppress(FileNotFoundError):
            content = path.read_bytes()
        data = content[CHECKSUM_BYTES:]
        return data if data and content[:CHECKSUM_BYTES] == _compute_checksum(data) else None

    def prune_entries(self, retained_names: Collection[str]) -> None:
        """Delete leftover temporary files, and every entry that is not in `retained_names`."""
        suffixes = CHUNK_SUFFIX, ANALYSIS_SUFFIX, PLATES_SUFFIX, TEMPORARY_SUFFIX
        for path in self.directory.iterdir():
            if path.suffix in suffixes and path.name not in retained_names:
                path.unlink(missing_ok=True)


@contextmanager
def lock_output(output_path: Path, wait: bool = False) -> Iterator[JobStore]:
    """Lock `output_path` against other jobs, and provide its store, which is removed on exit if it is empty.

    If the lock is held, raise BusyError, or block if `wait`. The operating system releases the lock when its
    holder dies.
    """
    directory = output_path.absolute().with_name(output_path.name + STORE_DIRECTORY_SUFFIX)
    lock = filelock.FileLock(directory / LOCK_FILE_NAME)
    with translate_write_errors(output_path):
        while not _try_acquire_lock(lock, directory):
            if not wait:
                raise BusyError(f"another run is writing {output_path}: wait for it, or choose another name")
            time.sleep(LOCK_POLL_INTERVAL_SECONDS)
    try:
        yield JobStore(directory)
    finally:
        # Unlink before the release, so that no other job locks a file that is about to be deleted.
        with suppress(OSError):
            (directory / LOCK_FILE_NAME).unlink()
        lock.release()
        with suppress(OSError):
            directory.rmdir()


def _try_acquire_lock(lock: filelock.BaseFileLock, directory: Path) -> bool:
    """Create `directory`, which holds the lock file, and return whether `lock` was acquired at once."""
    directory.mkdir(exist_ok=True)
    # The previous holder may remove the directory in the meantime.
    with suppress(filelock.Timeout, FileNotFoundError):
        return bool(lock.acquire(blocking=False))
    return False


def _compute_checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(CHECKSUM_BYTES)
