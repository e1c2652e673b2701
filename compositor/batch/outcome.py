"""The result of one batch job. The field names are public: the API and the JSON summary show them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from compositor.batch.job_spec import JobSpec
from compositor.plan.issues import Issue
from compositor.plan.summary import Summary

JobStatus = Literal["done", "skipped", "failed", "planned"]
"""A job is "skipped" if its output is up to date, and "planned" if a dry run finds that it is not."""


@dataclass(frozen=True)
class Findings:
    """The quality figures of a finished job. Build records store them under these field names.

    Attributes:
        confidence: From 0 to 1. It ranks the jobs, and is not a probability.
        enhanced_share: The fraction of the duration in which a page is composited.
        pages_never_seen: The number of deck pages that were never on a screen.
        doubts: The time ranges that need review.
    """

    confidence: float
    enhanced_share: float
    pages_never_seen: int
    doubts: tuple[Issue, ...]
    notes: tuple[str, ...]

    @classmethod
    def from_summary(cls, summary: Summary) -> Findings:
        """Extract the findings from a job's `summary`, with fractions rounded to three decimals."""
        return cls(
            confidence=round(summary.confidence, 3),
            enhanced_share=round(summary.enhanced_share, 3),
            pages_never_seen=len(summary.never_seen),
            doubts=summary.doubts,
            notes=summary.notes,
        )


@dataclass(frozen=True)
class Outcome:
    """How one job ended.

    Attributes:
        video: The source files of the recording.
        message: The cause of a failure, or the work that a dry run would do.
        findings: None unless `status` is "done" or "skipped".
    """

    video: tuple[Path, ...]
    decks: tuple[Path, ...]
    output: Path
    status: JobStatus
    message: str = ""
    findings: Findings | None = None

    @classmethod
    def from_job(
        cls, job: JobSpec, status: JobStatus, message: str = "", findings: Findings | None = None
    ) -> Outcome:
        """Create an outcome with the paths of `job`."""
        return cls(job.video_paths, job.deck_paths, job.output_path, status, message, findings)
