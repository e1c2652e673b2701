"""The values that every stage of a rendering job uses."""

from dataclasses import dataclass

from compositor.core.progress import ProgressCallback
from compositor.jobs.execution.local_runner import Runner
from compositor.jobs.inputs import JobInputs
from compositor.jobs.store import JobStore
from compositor.options import Options


@dataclass(frozen=True)
class JobContext:
    """What a job reads, where it caches results, and how it runs tasks. It is never sent to a worker."""

    inputs: JobInputs
    options: Options
    store: JobStore
    runner: Runner
    progress: ProgressCallback
