"""The decision whether to skip a job, render it from its existing plan, or analyze and render it."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec

from compositor.batch.build_record import BuildRecord, get_record_path, load_record
from compositor.batch.job_spec import JobSpec
from compositor.batch.outcome import Findings, Outcome
from compositor.core.errors import InputError, OutputError
from compositor.core.input_files import compute_fingerprint, compute_fingerprint_or_empty
from compositor.core.output_files import get_default_plan_path
from compositor.core.progress import ProgressCallback
from compositor.core.time_range import FULL_RANGE
from compositor.jobs.enhance import EnhanceJob, Result
from compositor.jobs.execution.local_runner import Runner
from compositor.jobs.inputs import JobInputs
from compositor.jobs.store import JobStore
from compositor.options import ANALYSIS_FIELDS, Options
from compositor.plan.model import Plan
from compositor.plan.storage import load_plan


class IncrementalBuild:
    """Compares a job's current inputs, plan and options with its build record, and does the missing work.

    Attributes:
        is_up_to_date: Whether the output exists, and nothing has changed since it was written.
    """

    def __init__(self, job: JobSpec, options: Options, overwrite: bool) -> None:
        """Inspect the files of `job`, without modifying any.

        Raises:
            InputError: An input is unreadable, or the existing plan is invalid and `overwrite` is false.
            OutputError: The output exists but does not match its record, and `overwrite` is false.
        """
        self._job = job
        self._options = options
        self._inputs = JobInputs(job.video_paths, job.deck_paths)
        self._plan_path = get_default_plan_path(job.output_path)
        self._record = record = load_record(job.output_path)
        _ = self._inputs.video  # Opened now, so that a dry run reports an unreadable recording.
        self._plan_fingerprint = compute_fingerprint_or_empty(self._plan_path)

        is_output_intact = (
            record is not None and compute_fingerprint_or_empty(job.output_path) == record.output_fingerprint
        )
        if job.output_path.exists() and not is_output_intact and not overwrite:
            raise OutputError(
                f"{job.output_path} exists, and was modified or not written by a batch: "
                "move it, or pass --overwrite"
            )

        input_fingerprints = self._inputs.all_fingerprints
        self.is_up_to_date = False
        is_analysis_current = False
        if record and record.input_fingerprints == input_fingerprints:
            changed_options = record.find_changed_options(options)
            is_plan_unchanged = record.plan_fingerprint == self._plan_fingerprint
            self.is_up_to_date = is_output_intact and is_plan_unchanged and not changed_options
            is_analysis_current = changed_options.isdisjoint(ANALYSIS_FIELDS)

        has_plan = bool(self._plan_fingerprint)
        self._is_plan_corrected = has_plan and (
            record is None or record.analyzed_plan_fingerprint != self._plan_fingerprint
        )
        self._reusable_plan = None
        if has_plan and not self.is_up_to_date and (self._is_plan_corrected or is_analysis_current):
            self._reusable_plan = self._load_plan_if_applicable(overwrite)

    def get_dry_run_outcome(self) -> Outcome:
        """Return the outcome without doing any work: "skipped" if up to date, and otherwise "planned"."""
        if self.is_up_to_date and self._record:
            findings = self._record.findings
            if self._options.encoder == "copy":  # Older records count a copied video stream as enhanced.
                findings = replace(findings, enhanced_share=0.0)
            return Outcome.from_job(self._job, "skipped", findings=findings)
        message = "to render from its plan" if self._reusable_plan else "to analyze and render"
        return Outcome.from_job(self._job, "planned", message)

    def render(
        self, pairing_key: str, keep_chunks: bool, store: JobStore, runner: Runner, progress: ProgressCallback
    ) -> Outcome:
        """Write the output and its build record, analyzing the recording unless the plan is reusable.

        `pairing_key`, from `DeckPairer.get_pairing_key`, is stored in the record. `keep_chunks` leaves the
        encoded chunks in `store` for a later run.
        """
        output_path = self._job.output_path
        enhance_job = EnhanceJob(
            self._inputs,
            self._options,
            output_path,
            plan_path=None if self._reusable_plan else self._plan_path,
            overwrite=True,
            keep_chunks=keep_chunks,
            sidecar_writers={get_record_path(output_path): partial(self._serialize_record, pairing_key)},
        )
        enhance_job.run_preflight_checks()
        result = enhance_job.render(self._reusable_plan, store, runner, progress)
        return Outcome.from_job(self._job, "done", findings=Findings.from_summary(result.summary))

    def _serialize_record(self, pairing_key: str, result: Result, temporary_paths: dict[Path, Path]) -> bytes:
        """Return the new record as JSON. `temporary_paths` maps each output to its uncommitted file."""
        if self._reusable_plan:
            plan_fingerprint = self._plan_fingerprint
            analyzed_plan_fingerprint = "" if self._is_plan_corrected else plan_fingerprint
        else:
            plan_fingerprint = compute_fingerprint(temporary_paths[self._plan_path])
            analyzed_plan_fingerprint = plan_fingerprint
        record = BuildRecord(
            input_fingerprints=self._inputs.all_fingerprints,
            options=msgspec.to_builtins(self._options),
            plan_fingerprint=plan_fingerprint,
            analyzed_plan_fingerprint=analyzed_plan_fingerprint,
            output_fingerprint=compute_fingerprint(temporary_paths[self._job.output_path]),
            pairing_key=pairing_key,
            findings=Findings.from_summary(result.summary),
        )
        return msgspec.json.encode(record)

    def _load_plan_if_applicable(self, overwrite: bool) -> Plan | None:
        """Return the existing plan if it was made for these inputs and the entire recording, or else None.

        An invalid plan raises InputError, or gives None if `overwrite`. Rendering then backs that file up.
        """
        try:
            plan = load_plan(self._plan_path)
        except InputError:
            if overwrite:
                return None
            raise
        if self._inputs.get_mismatch_reason(plan) or plan.video.analyzed_range != FULL_RANGE:
            return None
        return plan
