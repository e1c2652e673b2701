"""Running a batch: list the jobs, pair the decks, run each job, and write the summaries."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from compositor.batch.deck_pairing import DeckPairer
from compositor.batch.discovery import discover_jobs
from compositor.batch.incremental import IncrementalBuild
from compositor.batch.job_spec import JobSpec, require_distinct_outputs
from compositor.batch.manifest import read_manifest
from compositor.batch.outcome import Outcome
from compositor.batch.progress import BatchProgress
from compositor.batch.report import format_json, format_table, sort_worst_first
from compositor.core.errors import BusyError, EnhanceError
from compositor.core.output_files import (
    require_available,
    require_writable,
    stage_outputs,
    translate_write_errors,
)
from compositor.core.progress import ProgressCallback, ignore_progress
from compositor.jobs.execution.factory import open_runner
from compositor.jobs.execution.local_runner import Runner
from compositor.jobs.preflight import adjust_output_suffix
from compositor.jobs.store import lock_output
from compositor.options import DEFAULT_OPTIONS, Options

logger = logging.getLogger(__name__)

TABLE_FILE_NAME = "batch-summary.txt"
JSON_FILE_NAME = "batch-summary.json"


@dataclass(frozen=True)
class BatchResult:
    """The result of `run_batch`.

    Attributes:
        jobs: All outcomes: the failures first, then by increasing confidence.
        written: The paths of the summary files, or none in a dry run.
    """

    jobs: tuple[Outcome, ...]
    written: tuple[Path, ...]

    @property
    def failed(self) -> tuple[Outcome, ...]:
        """The outcomes of the jobs that failed."""
        return tuple(outcome for outcome in self.jobs if outcome.status == "failed")


def run_batch(
    source: str | Path,
    output_folder: str | Path,
    *,
    options: Options = DEFAULT_OPTIONS,
    overwrite: bool = False,
    keep_chunks: bool = False,
    dry_run: bool = False,
    scheduler: str | None = None,
    progress: ProgressCallback = ignore_progress,
    on_job: Callable[[Outcome], None] = lambda outcome: None,
) -> BatchResult:
    """Enhance each recording of a directory or CSV manifest, and skip those whose outputs are up to date.

    A job that fails is reported in the result, and does not stop the batch.

    Args:
        source: A directory to search recursively, or the path of a manifest.
        output_folder: The directory for the outputs and the summaries. It is created if necessary.
        options: The settings for all jobs.
        overwrite: Whether to replace outputs that were modified or not written by a batch.
        keep_chunks: Whether to keep each job's encoded chunks, for faster renders after corrections.
        dry_run: Whether to only pair the decks and report what would be done.
        scheduler: The address of a Dask scheduler, or None to run in this process.
        progress: Called with the stage and its completed fraction.
        on_job: Called with each job's outcome when that job ends.

    Raises:
        InputError: `source` or `options` is invalid.
        OutputError: Two outputs collide, an output is also an input, or a summary is not writable.
    """
    source_path = Path(source)
    output_directory = Path(output_folder)
    options = options.validate_values()
    list_jobs = discover_jobs if source_path.is_dir() else read_manifest
    jobs = [
        replace(job, output_path=adjust_output_suffix(job.output_path, options))
        for job in list_jobs(source_path, output_directory)
    ]
    table_path = output_directory / TABLE_FILE_NAME
    json_path = output_directory / JSON_FILE_NAME
    summary_paths = () if dry_run else (table_path, json_path)
    require_distinct_outputs(jobs, [source_path])
    require_available(summary_paths, [source_path], overwrite=True)

    with open_runner(scheduler) as runner:
        if not dry_run:
            with translate_write_errors(output_directory):
                output_directory.mkdir(parents=True, exist_ok=True)
            require_writable(summary_paths)
        pairer = DeckPairer(runner, progress)
        jobs = pairer.assign_decks(jobs)
        executor = _JobExecutor(
            runner=runner,
            pairer=pairer,
            progress=BatchProgress(jobs, progress),
            on_job=on_job,
            options=options,
            overwrite=overwrite,
            keep_chunks=keep_chunks,
            dry_run=dry_run,
        )
        outcomes = sort_worst_first(executor.run_jobs(jobs))

    if not dry_run:
        with stage_outputs(summary_paths, [source_path], overwrite=True) as temporary_paths:
            table = format_table(outcomes, is_detailed=True)
            temporary_paths[table_path].write_text(table + "\n", encoding="utf-8")
            temporary_paths[json_path].write_text(format_json(outcomes), encoding="utf-8")
    return BatchResult(outcomes, summary_paths)


@dataclass(frozen=True, kw_only=True)
class _JobExecutor:
    """Runs paired jobs with the settings of one `run_batch` call, and converts their errors to outcomes."""

    runner: Runner
    pairer: DeckPairer
    progress: BatchProgress
    on_job: Callable[[Outcome], None]
    options: Options
    overwrite: bool
    keep_chunks: bool
    dry_run: bool

    def run_jobs(self, jobs: Sequence[JobSpec]) -> list[Outcome]:
        """Run `jobs`, and return their outcomes in order of completion.

        Jobs that another process has locked run last, so that two batches divide the work.
        """
        results = list(self.runner.map_jobs(partial(self._try_job, wait_for_lock=False), jobs))
        locked_jobs = [result for result in results if isinstance(result, JobSpec)]
        results += self.runner.map_jobs(partial(self._try_job, wait_for_lock=True), locked_jobs)
        return [result for result in results if isinstance(result, Outcome)]

    def _try_job(self, job: JobSpec, wait_for_lock: bool) -> Outcome | JobSpec:
        """Run `job`, pass its outcome to `on_job`, and return it. An exception gives a failed outcome.

        If another process has locked the output, block if `wait_for_lock`, and otherwise return `job` itself.
        """
        try:
            outcome = self._run_job(job, wait_for_lock)
        except BusyError:
            return job
        except EnhanceError as error:
            outcome = Outcome.from_job(job, "failed", str(error))
        except Exception as error:  # A bug that one recording triggers must not stop an unattended batch.
            logger.exception("unexpected error in the job for %s", job.video_paths[0])
            outcome = Outcome.from_job(
                job, "failed", f"unexpected {error!r}: report it with the logged traceback"
            )
        self.progress.finish_job(job, was_rendered=outcome.status == "done")
        self.on_job(outcome)
        return outcome

    def _run_job(self, job: JobSpec, wait_for_lock: bool) -> Outcome:
        """Render `job` under its output lock, unless it has an error, is up to date, or this is a dry run.

        If another process holds the lock, block if `wait_for_lock`, and otherwise raise BusyError.
        """
        if job.error:
            return Outcome.from_job(job, "failed", job.error)
        if self.dry_run:
            return IncrementalBuild(job, self.options, self.overwrite).get_dry_run_outcome()
        with translate_write_errors(job.output_path):
            job.output_path.parent.mkdir(parents=True, exist_ok=True)
        with lock_output(job.output_path, wait_for_lock) as store:
            # The files are inspected under the lock, because another process may just have written them.
            build = IncrementalBuild(job, self.options, self.overwrite)
            if build.is_up_to_date:
                return build.get_dry_run_outcome()
            pairing_key = self.pairer.get_pairing_key(job)
            progress = self.progress.create_job_callback(job)
            return build.render(pairing_key, self.keep_chunks, store, self.runner, progress)
