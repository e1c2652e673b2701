"""A task as it is sent to a cluster, and the entry point that executes it in a worker process."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any, Self

from compositor.core.errors import EnhanceError, InputError
from compositor.core.paths import resolve_parent
from compositor.core.progress import ignore_progress
from compositor.core.time_range import TimeRange
from compositor.imaging.geometry import Point
from compositor.jobs.cache_key import compute_code_version
from compositor.jobs.execution.local_runner import LocalRunner
from compositor.jobs.execution.process_state import configure_process
from compositor.jobs.inputs import JobInputs, Paths, resolve_paths

# A worker runs one task at a time, however many threads it has: each task already uses several cores, and
# consecutive tasks share their open inputs.
_WORKER_LOCK = Lock()


@dataclass(frozen=True)
class InputDescriptor:
    """The picklable form of `JobInputs`, with absolute paths and the values that a worker must verify."""

    video_paths: Paths
    deck_paths: Paths
    time_range: TimeRange
    captions_path: Path | None
    screen_hint: tuple[Point, ...]
    fingerprints: tuple[str, ...]
    code_version: str

    @classmethod
    def from_inputs(cls, inputs: JobInputs) -> Self:
        """Describe `inputs`. This reads the files, unless their fingerprints are already computed."""
        return cls(
            # Sidecar captions are beside a symbolic link to the video, and not beside its target.
            tuple(map(resolve_parent, inputs.video_paths)),
            resolve_paths(inputs.deck_paths),
            inputs.time_range,
            inputs.captions_path and inputs.captions_path.resolve(),
            inputs.screen_hint,
            inputs.fingerprints,
            compute_code_version(),
        )


class RemoteTask:
    """A task bound to its arguments, which Dask would otherwise traverse in search of its own keys."""

    def __init__(
        self, task: Callable[..., Any], descriptor: InputDescriptor, arguments: tuple[Any, ...]
    ) -> None:
        self.__name__ = task.__name__  # Dask labels the task with this.
        self._task = task
        self._descriptor = descriptor
        self._arguments = arguments

    def __call__(self) -> Any:
        """Run the task on a worker, and return its result.

        An EnhanceError is returned instead of raised, because Dask would log it as a failure.
        """
        with _WORKER_LOCK:
            configure_process()
            try:
                inputs = open_inputs(self._descriptor)
                return LocalRunner().run_task(self._task, inputs, *self._arguments, progress=ignore_progress)
            except EnhanceError as error:
                return error


@lru_cache(1)
def open_inputs(descriptor: InputDescriptor) -> JobInputs:
    """Return the inputs of `descriptor`, or raise InputError if this worker has other code or other files.

    The last result is cached, because a worker's next task usually belongs to the same job.
    """
    if descriptor.code_version != compute_code_version():
        raise InputError(
            "a worker has another version of render-enhanced, av, OpenCV or PyMuPDF: "
            "install the same ones on every machine"
        )
    inputs = JobInputs(
        descriptor.video_paths,
        descriptor.deck_paths,
        descriptor.time_range,
        descriptor.captions_path,
        descriptor.screen_hint,
    )
    has_all_files = all(path.exists() for path in (*inputs.video_paths, *inputs.deck_paths))
    if not has_all_files or inputs.fingerprints != descriptor.fingerprints:
        raise InputError(
            f"{inputs.video_paths[0]} or one of its decks is missing or different on a worker: "
            "mount the storage at the same path on every machine"
        )
    return inputs
