"""The inputs and output of one batch job, and the check that no two jobs' files collide."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from compositor.core.errors import OutputError
from compositor.core.file_names import normalize_file_name
from compositor.core.output_files import get_default_plan_path


@dataclass(frozen=True)
class JobSpec:
    """One job of a batch.

    Attributes:
        video_paths: The source files of one recording, in order.
        deck_paths: Empty if the deck has yet to be chosen by its content.
        candidate_groups: The decks to choose from. A group is searched only if no earlier one matches.
        error: Why the job cannot run, or "" if it can.
    """

    video_paths: tuple[Path, ...]
    deck_paths: tuple[Path, ...]
    output_path: Path
    candidate_groups: tuple[tuple[Path, ...], ...] = ()
    error: str = ""

    @property
    def needs_deck(self) -> bool:
        """Whether the job has no deck yet, and has not failed."""
        return not (self.deck_paths or self.error)


def require_distinct_outputs(jobs: Sequence[JobSpec], other_input_paths: Iterable[Path] = ()) -> None:
    """Raise OutputError if a job's video or plan would overwrite an input, or another job's output."""
    input_paths = [path for job in jobs for path in (*job.video_paths, *job.deck_paths)]
    input_keys = {normalize_file_name(path.resolve()) for path in (*input_paths, *other_input_paths)}
    job_by_output_key: dict[str, JobSpec] = {}
    for job in jobs:
        for output_path in (job.output_path, get_default_plan_path(job.output_path)):
            key = normalize_file_name(output_path.resolve())
            if key in input_keys:
                raise OutputError(f"{output_path} is also an input: choose another output directory")
            if (other_job := job_by_output_key.setdefault(key, job)) is not job:
                raise OutputError(
                    f"{other_job.video_paths[0]} and {job.video_paths[0]} would both be written to "
                    f"{output_path}: rename one, or name the outputs in a manifest"
                )
