"""The combined progress of all jobs of a batch."""

from collections.abc import Sequence
from threading import Lock

from compositor.batch.job_spec import JobSpec
from compositor.core.progress import ProgressCallback, Stage

# Typical start and end of each long stage, as fractions of a job's run time. Other stages are not reported.
TIME_FRACTIONS_BY_STAGE = {
    Stage.SCANNING: (0.0, 0.2),
    Stage.COMPARING_PAGES: (0.25, 0.35),
    Stage.RENDERING: (0.35, 0.99),
}
MIN_WEIGHT_BYTES = 1  # Keeps the total weight above 0.


class BatchProgress:
    """Reports the mean progress of `jobs`, weighted by the sizes of their recordings. It is thread-safe."""

    def __init__(self, jobs: Sequence[JobSpec], progress: ProgressCallback) -> None:
        self._progress = progress
        self._lock = Lock()
        # Both are keyed by output path.
        self._total_bytes = {
            job.output_path: MIN_WEIGHT_BYTES
            + sum(path.stat().st_size for path in job.video_paths if path.is_file())
            for job in jobs
        }
        self._done_bytes = dict.fromkeys(self._total_bytes, 0.0)

    def create_job_callback(self, job: JobSpec) -> ProgressCallback:
        """Return the callback to which `job` reports the progress of its stages."""

        def report_progress(stage: Stage, stage_fraction: float) -> None:
            if stage in TIME_FRACTIONS_BY_STAGE:
                start, end = TIME_FRACTIONS_BY_STAGE[stage]
                self._update_job(
                    job, start + stage_fraction * (end - start), self._total_bytes[job.output_path]
                )

        return report_progress

    def finish_job(self, job: JobSpec, was_rendered: bool) -> None:
        """Mark `job` as complete. Unless it `was_rendered`, its weight drops to `MIN_WEIGHT_BYTES`.

        Otherwise a skipped or failed job would distort the estimated remaining time.
        """
        self._update_job(job, 1.0, self._total_bytes[job.output_path] if was_rendered else MIN_WEIGHT_BYTES)

    def _update_job(self, job: JobSpec, done_fraction: float, total_bytes: int) -> None:
        """Set the completed fraction of `job` and its weight, `total_bytes`, and report the weighted mean."""
        with self._lock:
            self._done_bytes[job.output_path] = done_fraction * total_bytes
            self._total_bytes[job.output_path] = total_bytes
            self._progress(Stage.ALL_JOBS, sum(self._done_bytes.values()) / sum(self._total_bytes.values()))
