"""The analysis and rendering job: the order of its stages, and the commit of its output files."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from compositor.analysis.chapters import title_inferred_chapters
from compositor.core.output_files import require_available, require_writable, stage_outputs
from compositor.core.progress import ProgressCallback
from compositor.export.track_csv import write_track_csv
from compositor.jobs.analyze import analyze_recording
from compositor.jobs.context import JobContext
from compositor.jobs.corrections import merge_saved_corrections
from compositor.jobs.execution.local_runner import Runner
from compositor.jobs.inputs import JobInputs
from compositor.jobs.measure import ensure_plan_measured, list_plate_entry_names
from compositor.jobs.preflight import (
    require_disk_space,
    require_renderable,
    require_storable_paths,
    require_valid_captions_and_hint,
)
from compositor.jobs.store import JobStore
from compositor.jobs.video_output import VideoOutput, produce_from_analysis, produce_from_plan
from compositor.media.decode.part_overlap import require_consecutive_parts
from compositor.media.encode.muxer import mux_output
from compositor.options import Options
from compositor.plan.backup import back_up_edited_plan
from compositor.plan.issues import Issue, IssueKind, select_rejections
from compositor.plan.model import Plan, Span
from compositor.plan.storage import serialize_plan
from compositor.plan.summary import Summary, summarize_plan


@dataclass(frozen=True)
class Result:
    """What `enhance`, `analyze` and `render_plan` return. `written` has the paths of the outputs."""

    plan: Plan
    summary: Summary
    written: tuple[Path, ...]


SidecarWriter = Callable[[Result, dict[Path, Path]], bytes]
"""Returns the content of an extra output, given the result and the temporary path of each output."""


@dataclass(frozen=True)
class EnhanceJob:
    """One recording with its options and outputs. An output whose path is None is not written.

    Call `run_preflight_checks`, and then `analyze` or `render`. No output appears unless the job succeeds.
    """

    inputs: JobInputs
    options: Options
    output_path: Path | None = None  # The video.
    plan_path: Path | None = None
    track_path: Path | None = None  # The per-frame CSV.
    overwrite: bool = False
    keep_chunks: bool = False
    extra_input_paths: tuple[Path, ...] = ()  # Further files that no output may replace.
    sidecar_writers: dict[Path, SidecarWriter] = field(default_factory=dict)  # By output path.

    @property
    def output_paths(self) -> list[Path]:
        """Every output, in commit order. The video is last, so if it exists, the others do too."""
        paths = self.plan_path, self.track_path, *self.sidecar_writers, self.output_path
        return [path for path in paths if path]

    @property
    def protected_paths(self) -> list[Path]:
        """The files that no output may replace."""
        return [*self.inputs.all_paths, *self.extra_input_paths]

    def run_preflight_checks(self) -> None:
        """Raise the errors in the inputs, outputs and options that can be detected without analysis."""
        require_consecutive_parts(self.inputs.video_paths)
        # These two properties read the inputs, so an unreadable file is the first error that is reported.
        video = self.inputs.video
        _ = self.inputs.fingerprints
        require_available(self.output_paths, self.protected_paths, self.overwrite)
        require_writable(self.output_paths)
        if self.plan_path:
            require_storable_paths(self.inputs, self.plan_path)
        require_valid_captions_and_hint(self.inputs, self.options.captions_encoding)
        if self.output_path:
            require_renderable(self.output_path, video, self.options)

    def analyze(self, runner: Runner, progress: ProgressCallback) -> Result:
        """Analyze the recording without a cache, and write the outputs other than the video."""
        # Only rendering would examine the frames that the keyframe scan skips.
        options = msgspec.structs.replace(self.options, skim=False)
        analysis = runner.run_task(analyze_recording, self.inputs, options, (), progress=progress)
        plan, correction_notes = merge_saved_corrections(self.plan_path, analysis.plan, self.inputs)
        plan = ensure_plan_measured(self.inputs, plan, None, runner, progress)
        with stage_outputs(self.output_paths, self.protected_paths, self.overwrite) as temporary_paths:
            return self._write_documents(
                temporary_paths,
                plan,
                analysis.frame_times,
                analysis.decode_errors,
                [*analysis.notes, *correction_notes],
                is_stream_copy=self.options.encoder == "copy",
            )

    def render(
        self, plan: Plan | None, store: JobStore, runner: Runner, progress: ProgressCallback
    ) -> Result:
        """Render `plan`, or a new analysis if it is None, and write all the outputs.

        Work that an earlier run left in `store` is reused. On success the store is emptied, except that
        `keep_chunks` retains the entries that this run used.
        """
        assert self.output_path
        require_disk_space(self.output_path, self.inputs, store)
        context = JobContext(self.inputs, self.options, store, runner, progress)
        if plan is None:
            video_output = produce_from_analysis(context, self.plan_path)
        else:
            video_output = produce_from_plan(context, plan)
        result = self._commit_outputs(self.output_path, video_output, store)
        store.prune_entries(
            {*video_output.entry_names, *list_plate_entry_names(self.inputs, result.plan)}
            if self.keep_chunks
            else ()
        )
        return result

    def _commit_outputs(self, output_path: Path, video_output: VideoOutput, store: JobStore) -> Result:
        """Write the video and the other outputs to temporary files, and then rename them all."""
        plan = video_output.plan
        issues = video_output.issues
        chapters = (
            title_inferred_chapters(plan, self.inputs.decks) if self.options.show_inferred else plan.chapters
        )
        with stage_outputs(
            self.output_paths, self.protected_paths, self.overwrite, store.directory
        ) as temporary_paths:
            mux_result = mux_output(
                temporary_paths[output_path],
                self.inputs.video,
                video_output.track,
                chapters,
                is_prores=self.options.encoder == "prores",
                keep_metadata=self.options.keep_metadata,
                is_damaged=any(issue.kind == IssueKind.DAMAGED for issue in issues),
            )
            return self._write_documents(
                temporary_paths,
                plan,
                mux_result.frame_times,
                issues,
                [*video_output.notes, *mux_result.notes],
                video_output.is_stream_copy,
            )

    def _write_documents(
        self,
        temporary_paths: dict[Path, Path],
        plan: Plan,
        frame_times: list[float],
        issues: Sequence[Issue],
        notes: list[str],
        is_stream_copy: bool,
    ) -> Result:
        """Write the plan, the track CSV and the sidecars to `temporary_paths`, and return the job's result.

        `temporary_paths` maps each output to its uncommitted file. `frame_times` are those of the job's
        frames in seconds. `issues` were found by decoding or rendering. `is_stream_copy` says that the video
        is copied, so that no frame counts as enhanced. An edited plan at `plan_path` is backed up.
        """
        if self.plan_path:
            content = serialize_plan(plan, self.plan_path.parent)
            temporary_paths[self.plan_path].write_bytes(content)
            # The file is inspected this late because it may have been edited while the job ran.
            if backup_path := back_up_edited_plan(self.plan_path, content):
                notes = [*notes, f"the previous plan is kept as {backup_path.name}"]
        layout_spans = self._find_layout_spans(plan)
        if self.track_path:
            write_track_csv(
                temporary_paths[self.track_path],
                plan,
                frame_times,
                select_rejections(issues),
                is_stream_copy,
                layout_spans,
            )
        summary = summarize_plan(
            plan,
            issues,
            self.inputs.time_range,
            notes,
            is_stream_copy,
            layout_spans=layout_spans,
            first_frame_time=min(frame_times, default=0.0),
        )
        paths = self.output_path, self.track_path, self.plan_path
        result = Result(plan, summary, tuple(path for path in paths if path))
        for path, build_sidecar in self.sidecar_writers.items():
            temporary_paths[path].write_bytes(build_sidecar(result, temporary_paths))
        return result

    def _find_layout_spans(self, plan: Plan) -> set[Span]:
        """Return the spans inferred from the transcript whose page the output shows in a slide panel.

        A span qualifies if its state is "inferred", it is confirmed or `options.show_inferred` is set, and
        its slide cannot contain speaker's notes. The layout "room" has no slide panel, so it gives an empty
        set.
        """
        if self.options.layout == "room":
            return set()
        return {
            span
            for screen in plan.screens
            for span in screen.spans
            if (slide := span.get_inferred_slide(self.options.show_inferred))
            and not self.inputs.decks.may_contain_notes(slide)
        }
