"""The `Runner` protocol, and its implementation in the calling process."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Protocol

from compositor.core.output_files import translate_io_errors
from compositor.core.progress import ProgressCallback
from compositor.jobs.execution.process_state import collect_garbage
from compositor.jobs.inputs import JobInputs


class Runner(Protocol):
    """Executes the tasks of jobs. A remote runner pickles each task, its arguments and its result."""

    def run_task[Value](
        self, task: Callable[..., Value], inputs: JobInputs, *arguments: Any, progress: ProgressCallback
    ) -> Value:
        """Return `task(inputs, *arguments, progress)`."""

    def map_task(
        self,
        task: Callable[..., None],
        inputs: JobInputs,
        items: Sequence[Any],
        *arguments: Any,
        progress: ProgressCallback,
    ) -> None:
        """Call `task(inputs, group, *arguments, progress)` for each group in a partition of `items`.

        The runner chooses the groups, and returns when all calls have finished.
        """

    def map_jobs[Item, Value](self, job: Callable[[Item], Value], items: Iterable[Item]) -> Iterator[Value]:
        """Yield `job(item)` for each item, in order of completion.

        `job` runs in this process, possibly on another thread, and submits its tasks to this runner.
        """


class LocalRunner(Runner):
    """Runs tasks and jobs one after another on the calling thread."""

    def run_task[Value](
        self, task: Callable[..., Value], inputs: JobInputs, *arguments: Any, progress: ProgressCallback
    ) -> Value:
        """Return `task(inputs, *arguments, progress)`, and then collect garbage.

        An `OSError` is re-raised as InputError or OutputError.
        """
        try:
            with translate_io_errors([*inputs.video_paths, *inputs.deck_paths], "a temporary file"):
                return task(inputs, *arguments, progress)
        finally:
            collect_garbage()

    def map_task(
        self,
        task: Callable[..., None],
        inputs: JobInputs,
        items: Sequence[Any],
        *arguments: Any,
        progress: ProgressCallback,
    ) -> None:
        """Call `task` once, with all `items` as one group."""
        self.run_task(task, inputs, items, *arguments, progress=progress)

    def map_jobs[Item, Value](self, job: Callable[[Item], Value], items: Iterable[Item]) -> Iterator[Value]:
        return map(job, items)
