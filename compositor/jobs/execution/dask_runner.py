"""The `Runner` on a Dask cluster, whose workers must have the same files at the same paths."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent import futures
from contextlib import closing, contextmanager
from typing import Any

import distributed

from compositor.core.errors import ClusterError, EnhanceError
from compositor.core.progress import ProgressCallback, Stage
from compositor.jobs.execution.local_runner import Runner
from compositor.jobs.execution.remote_task import InputDescriptor, RemoteTask
from compositor.jobs.inputs import JobInputs

CONNECT_TIMEOUT_SECONDS = 10
FIRST_WORKER_TIMEOUT_SECONDS = 60
MAX_CONCURRENT_JOBS = 32  # Each holds its plan in the client's memory.
LOST_TASK_ERRORS = (
    distributed.KilledWorker,
    futures.CancelledError,
    distributed.client.ClosedClientError,
    OSError,
)


class DaskRunner(Runner):
    """Runs tasks on the workers, and jobs on local threads: one more than there are workers."""

    def __init__(self, client: distributed.Client) -> None:
        self._client = client
        self._is_closing = False
        self._job_executor = futures.ThreadPoolExecutor(min(MAX_CONCURRENT_JOBS, len(client.nthreads()) + 1))

    def close(self) -> None:
        """Cancel queued jobs. A job that waits for a task raises KeyboardInterrupt once the client closes."""
        self._is_closing = True
        self._job_executor.shutdown(wait=False, cancel_futures=True)

    def run_task[Value](
        self, task: Callable[..., Value], inputs: JobInputs, *arguments: Any, progress: ProgressCallback
    ) -> Value:
        """Run `task` on a worker and wait for its result. `progress` is never called."""
        (result,) = self._iter_results(task, inputs, [arguments])
        return result

    def map_task(
        self,
        task: Callable[..., None],
        inputs: JobInputs,
        items: Sequence[Any],
        *arguments: Any,
        progress: ProgressCallback,
    ) -> None:
        """Run `task(inputs, [item], *arguments, ...)` on the workers for each of `items`, and wait for all.

        `progress` receives the fraction of finished items as `Stage.RENDERING`.
        """
        results = self._iter_results(task, inputs, [([item], *arguments) for item in items])
        for completed_count, _ in enumerate(results, 1):
            progress(Stage.RENDERING, completed_count / len(items))

    def map_jobs[Item, Value](self, job: Callable[[Item], Value], items: Iterable[Item]) -> Iterator[Value]:
        """Start `job(item)` for all `items` on local threads, and yield results in order of completion."""
        job_futures = [self._job_executor.submit(job, item) for item in items]
        return (future.result() for future in futures.as_completed(job_futures))

    def _iter_results[Value](
        self, task: Callable[..., Value], inputs: JobInputs, argument_tuples: list[tuple[Any, ...]]
    ) -> Iterator[Value]:
        """Submit `task` once for each of `argument_tuples`, and yield the results in order of completion.

        The scheduler reassigns the task of a worker that dies. A task's EnhanceError is raised here, and a
        task that the cluster loses raises ClusterError.
        """
        descriptor = InputDescriptor.from_inputs(inputs)
        task_futures = []
        try:
            task_futures = [
                self._client.submit(RemoteTask(task, descriptor, arguments), pure=False)
                for arguments in argument_tuples
            ]
            for future in distributed.as_completed(task_futures, loop=self._client.loop):
                result = future.result()
                if isinstance(result, EnhanceError):
                    raise result
                yield result
        except LOST_TASK_ERRORS as error:
            if self._is_closing:
                raise KeyboardInterrupt from error
            raise ClusterError(
                f"the cluster lost a task ({type(error).__name__}): check its logs, and run the command again"
            ) from error
        finally:
            for future in task_futures:
                future.release()


@contextmanager
def connect_to_scheduler(address: str) -> Iterator[DaskRunner]:
    """Provide a runner on the scheduler at `address`, once it has a worker. Raise ClusterError on timeout."""
    try:
        client = distributed.Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterError(
            f"no scheduler answers at {address}: start `dask scheduler`, and pass its tcp://HOST:PORT"
        ) from error
    with closing(client):
        try:
            client.wait_for_workers(1, FIRST_WORKER_TIMEOUT_SECONDS)
        except TimeoutError as error:
            raise ClusterError(
                f"the scheduler at {address} has no workers: start `dask worker {address}`"
            ) from error
        with closing(DaskRunner(client)) as runner:
            yield runner
