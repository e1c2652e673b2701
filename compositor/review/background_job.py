"""A render or an analysis in a subprocess, so that the server stays responsive while it runs."""

import multiprocessing
from collections.abc import Callable
from contextlib import suppress
from enum import StrEnum, auto
from multiprocessing.connection import Connection
from threading import Thread

from msgspec import Struct

from compositor.core.errors import EnhanceError
from compositor.core.progress import Stage
from compositor.core.signals import interrupt_on_termination
from compositor.jobs.enhance import Result
from compositor.jobs.execution.process_state import configure_process

STOP_TIMEOUT_SECONDS = 10.0  # For a terminated job to remove its temporary files, before it is killed.

type JobFunction = Callable[..., Result]
"""A picklable function whose only argument is the keyword `progress`."""
type ResultHandler = Callable[[Result], str]
"""A function that takes a finished job's result, and returns the message for the user."""


class JobState(StrEnum):
    """Whether a job is running, or how it ended."""

    RUNNING = auto()
    DONE = auto()
    FAILED = auto()
    STOPPED = auto()


class BackgroundJobStatus(Struct, frozen=True):
    """A job's status, as the client polls it."""

    state: JobState
    message: str  # The current stage, the result handler's message, or the error.
    progress: float = 0.0  # Of the current stage, from 0 to 1.


class BackgroundJob:
    """Start `function` in a subprocess. If it succeeds, call `handle_result` on a thread of this process."""

    def __init__(self, function: JobFunction, handle_result: ResultHandler) -> None:
        self.status = BackgroundJobStatus(JobState.RUNNING, "Starting")
        self._is_stop_requested = False
        # A fork would inherit the state of the server's threads and libraries.
        context = multiprocessing.get_context("spawn")
        receiver, sender = context.Pipe(duplex=False)
        self._process = context.Process(target=_run_in_subprocess, args=(function, sender), daemon=True)
        self._process.start()
        sender.close()
        Thread(target=self._monitor_subprocess, args=(receiver, handle_result), daemon=True).start()

    def stop(self) -> None:
        """Terminate the subprocess, and kill it if it has not exited after `STOP_TIMEOUT_SECONDS`."""
        self._is_stop_requested = True
        self._process.terminate()
        self._process.join(STOP_TIMEOUT_SECONDS)
        self._process.kill()

    def _monitor_subprocess(self, receiver: Connection, handle_result: ResultHandler) -> None:
        """Update `status` from the subprocess's messages until the job ends. It never stays running."""
        final_status = BackgroundJobStatus(
            JobState.FAILED, "the job ended unexpectedly: see the terminal, and try again"
        )
        try:
            with receiver:
                message = receiver.recv()
                while isinstance(message, BackgroundJobStatus) and message.state is JobState.RUNNING:
                    self.status = message
                    message = receiver.recv()
            if isinstance(message, BackgroundJobStatus):
                final_status = message
            else:
                final_status = BackgroundJobStatus(JobState.DONE, handle_result(message), 1.0)
        except EOFError, OSError:
            if self._is_stop_requested:
                final_status = BackgroundJobStatus(JobState.STOPPED, "Stopped")
        except EnhanceError as error:
            final_status = BackgroundJobStatus(JobState.FAILED, str(error))
        finally:
            self.status = final_status


def _run_in_subprocess(function: JobFunction, sender: Connection) -> None:
    """Run `function`. Send a running status for each progress update, then its result or a failed status."""

    def send_progress(stage: Stage, fraction: float) -> None:
        sender.send(BackgroundJobStatus(JobState.RUNNING, stage, fraction))

    configure_process()
    # A broken pipe means that the server has exited.
    with suppress(KeyboardInterrupt, BrokenPipeError), interrupt_on_termination():
        try:
            sender.send(function(progress=send_progress))
        except EnhanceError as error:
            sender.send(BackgroundJobStatus(JobState.FAILED, str(error)))
