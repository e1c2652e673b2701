"""Progress reporting for a stage that consists of a known number of steps."""

from collections.abc import Callable
from itertools import count

from compositor.core.progress import ProgressCallback, Stage


def make_progress_counter(progress: ProgressCallback, stage: Stage, step_count: int) -> Callable[[], None]:
    """Return a function that reports one more of `step_count` steps as done each time it is called."""
    done_counts = count(1)
    return lambda: progress(stage, next(done_counts) / step_count)
