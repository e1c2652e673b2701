"""Selection of the runner. Dask is optional, and is imported only when a scheduler is given."""

from collections.abc import Iterator
from contextlib import contextmanager

from compositor.core.errors import InputError
from compositor.jobs.execution.local_runner import LocalRunner, Runner


@contextmanager
def open_runner(scheduler: str | None) -> Iterator[Runner]:
    """Provide a runner on the Dask cluster at the address `scheduler`, or a local one if that is None."""
    if scheduler is None:
        yield LocalRunner()
        return
    try:
        from compositor.jobs.execution.dask_runner import connect_to_scheduler
    except ModuleNotFoundError as error:
        raise InputError(f"--scheduler {scheduler} needs Dask: install the extra 'cluster'") from error
    with connect_to_scheduler(scheduler) as runner:
        yield runner
