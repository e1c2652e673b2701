"""Terminal output: progress bars, log records, errors, and printing that tolerates a closed pipe."""

import errno
import logging
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from compositor.core.text import escape_unprintable

if TYPE_CHECKING:
    # At run time it is imported on first use, because it is slow to load and `--help` does not need it.
    from tqdm import tqdm

PROGRAM_NAME = "render-enhanced"
PACKAGE_LOGGER_NAME = "compositor"
BAR_STEP_COUNT = 1000
BAR_FORMAT = "{desc:<18}{percentage:3.0f}% |{bar}| {remaining} left"
BAR_RATE_SMOOTHING = 0.05  # The weight of the latest update in the estimate of the remaining time.


def print_line(text: str, stream: TextIO) -> None:
    """Print and flush `text`, ignoring a closed terminal, or a pipe that its reader has closed.

    `stream` is then redirected to the null device. The result of a job is its files, so the job must continue
    without a reader.
    """
    try:
        print(text, file=stream, flush=True)
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.EIO):
            raise
        # Redirect the stream, or flushing its buffer would fail again at interpreter exit.
        with Path(os.devnull).open("wb") as null_device:
            os.dup2(null_device.fileno(), stream.fileno())


def format_error(message: str) -> str:
    """Return `message` as one printable line, prefixed with the program's name."""
    return f"{PROGRAM_NAME}: {escape_unprintable(message)}"


def join_report_lines(lines: Iterable[str]) -> str:
    """Join `lines`, escaping the control characters that file names and titles may contain."""
    return "\n".join(map(escape_unprintable, lines))


class Console:
    """Draws a progress bar for the current stage, if standard error is a terminal, and prints above it."""

    def __init__(self, is_quiet: bool) -> None:
        self._is_quiet = is_quiet
        self._stage = ""
        self._bar: tqdm | None = None

    def report_progress(self, stage: str, fraction: float) -> None:
        """Show that `fraction`, from 0 to 1, of `stage` is complete. This is a `ProgressCallback`."""
        if self._is_quiet:
            return
        if self._bar is None or stage != self._stage:
            from tqdm import tqdm

            self.close()
            self._stage = stage
            self._bar = tqdm(
                desc=stage,
                total=BAR_STEP_COUNT,
                bar_format=BAR_FORMAT,
                disable=None,  # Only on a terminal.
                leave=False,
                smoothing=BAR_RATE_SMOOTHING,
            )
        self._bar.update(round(fraction * BAR_STEP_COUNT) - self._bar.n)

    def print_above_bar(self, line: str, stream: TextIO) -> None:
        """Print `line` to `stream` without corrupting the progress bar."""
        from tqdm import tqdm

        with tqdm.external_write_mode(stream):
            print_line(line, stream)

    def close(self) -> None:
        """Erase the progress bar."""
        if self._bar is not None:
            self._bar.close()


@contextmanager
def log_to_console(console: Console, verbosity: int) -> Iterator[None]:
    """Print the package's log to standard error: nothing at `verbosity` 0, INFO at 1, and DEBUG from 2."""
    logger = logging.getLogger(PACKAGE_LOGGER_NAME)
    handler = _ConsoleLogHandler(console)
    previous_level = logger.level
    if verbosity:
        logger.setLevel(logging.INFO if verbosity == 1 else logging.DEBUG)
        logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)


class _ConsoleLogHandler(logging.Handler):
    """Prints each log record above the progress bar."""

    def __init__(self, console: Console) -> None:
        super().__init__()
        self._console = console

    def emit(self, record: logging.LogRecord) -> None:
        self._console.print_above_bar(escape_unprintable(f"{record.name}: {record.getMessage()}"), sys.stderr)
        if record.exc_info:
            for line in logging.Formatter().formatException(record.exc_info).splitlines():
                self._console.print_above_bar(escape_unprintable(line), sys.stderr)
