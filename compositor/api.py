"""The public functions that analyze and render one recording. docs/api.md is the reference."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from compositor.core.errors import InputError, OutputError
from compositor.core.output_files import MP4_SUFFIXES, get_default_plan_path
from compositor.core.progress import ProgressCallback, ignore_progress
from compositor.core.time_range import FULL_RANGE, TimeRange, format_time
from compositor.imaging.geometry import Point
from compositor.jobs.enhance import EnhanceJob, Result
from compositor.jobs.execution.factory import open_runner
from compositor.jobs.inputs import (
    JobInputs,
    StrPath,
    StrPaths,
    get_plan_inputs,
    require_matching_inputs,
    resolve_plan,
    to_optional_path,
    to_paths,
)
from compositor.jobs.store import lock_output
from compositor.options import DEFAULT_OPTIONS, Options
from compositor.plan.model import Plan


def enhance(
    video: StrPaths,
    decks: StrPaths,
    output: StrPath,
    *,
    plan_file: StrPath | None = None,
    captions: StrPath | None = None,
    screen: Sequence[Point] | None = None,
    track: StrPath | None = None,
    start: float | None = None,
    end: float | None = None,
    options: Options = DEFAULT_OPTIONS,
    overwrite: bool = False,
    keep_chunks: bool = False,
    scheduler: str | None = None,
    progress: ProgressCallback = ignore_progress,
) -> Result:
    """Analyze `video` and render it to `output`, with the pages of `decks` inserted.

    The plan is written to `plan_file`, by default `out.plan.json` for `out.mp4`, and keeps the corrections of
    a plan that it replaces. An interrupted job resumes when it is called again.

    Args:
        video: The recording, or its consecutive files.
        decks: One or more PDF files, presentations or image directories.
        captions: A caption file, which overrides sidecar and embedded captions.
        screen: A detection hint in frame pixels: one (x, y) point inside the screen, or its four corners.
        track: The path of a CSV file to write, with each frame's page and corners.
        start: The start of the range to process, in seconds.
        end: The end of that range, in seconds.
        keep_chunks: Whether to keep the encoded chunks, so that a later run renders only what has changed.
        scheduler: The address of a Dask scheduler. By default the job runs in this process.
        progress: Called with a stage and its completed fraction, possibly from another thread.
    """
    output_path = _parse_output_path(output)
    job = EnhanceJob(
        _build_inputs(video, decks, start, end, captions, screen),
        options.validate_values(),
        output_path=output_path,
        plan_path=Path(plan_file or get_default_plan_path(output_path)),
        track_path=to_optional_path(track),
        overwrite=overwrite,
        keep_chunks=keep_chunks,
    )
    return _run_render_job(job, None, scheduler, progress)


def analyze(
    video: StrPaths,
    decks: StrPaths,
    plan_file: StrPath | None = None,
    *,
    captions: StrPath | None = None,
    screen: Sequence[Point] | None = None,
    track: StrPath | None = None,
    start: float | None = None,
    end: float | None = None,
    options: Options = DEFAULT_OPTIONS,
    overwrite: bool = False,
    scheduler: str | None = None,
    progress: ProgressCallback = ignore_progress,
) -> Result:
    """Find the screens and pages in `video`, without rendering. The arguments are those of `enhance`.

    Only `plan_file` and `track` are written, and only if they are given.
    """
    job = EnhanceJob(
        _build_inputs(video, decks, start, end, captions, screen),
        options.validate_values(),
        plan_path=to_optional_path(plan_file),
        track_path=to_optional_path(track),
        overwrite=overwrite,
    )
    job.run_preflight_checks()
    with open_runner(scheduler) as runner:
        return job.analyze(runner, progress)


def render_plan(
    plan: Plan | StrPath,
    output: StrPath,
    *,
    video: StrPaths | None = None,
    decks: StrPaths = (),
    track: StrPath | None = None,
    start: float | None = None,
    end: float | None = None,
    options: Options = DEFAULT_OPTIONS,
    overwrite: bool = False,
    keep_chunks: bool = False,
    scheduler: str | None = None,
    progress: ProgressCallback = ignore_progress,
) -> Result:
    """Render `plan`, a Plan or the path of one, to `output`.

    `video` and `decks` override the plan's input paths. `start` and `end` default to the range that was
    analyzed. The other arguments are those of `enhance`.
    """
    plan, plan_paths = resolve_plan(plan)
    time_range = _parse_time_range(start, end, plan.video.analyzed_range)
    inputs = replace(get_plan_inputs(plan, video, decks), time_range=time_range)
    require_matching_inputs(inputs, plan)
    if video or decks:
        plan = inputs.relocate_plan(plan)
    job = EnhanceJob(
        inputs,
        options.validate_values(),
        output_path=_parse_output_path(output),
        track_path=to_optional_path(track),
        overwrite=overwrite,
        keep_chunks=keep_chunks,
        extra_input_paths=plan_paths,
    )
    return _run_render_job(job, plan, scheduler, progress)


def _run_render_job(
    job: EnhanceJob, plan: Plan | None, scheduler: str | None, progress: ProgressCallback
) -> Result:
    """Run the preflight checks of `job`, lock its output, and render `plan`, or a new analysis if None.

    `scheduler` is the address of a Dask scheduler, or None to run in this process.
    """
    assert job.output_path
    job.run_preflight_checks()
    with lock_output(job.output_path) as store, open_runner(scheduler) as runner:
        return job.render(plan, store, runner, progress)


def _build_inputs(
    video: StrPaths,
    decks: StrPaths,
    start: float | None,
    end: float | None,
    captions: StrPath | None,
    screen: Sequence[Point] | None,
) -> JobInputs:
    """Convert the arguments of `enhance` to unopened inputs. Raise InputError for an invalid time range."""
    return JobInputs(
        to_paths(video),
        to_paths(decks),
        _parse_time_range(start, end),
        to_optional_path(captions),
        () if screen is None else tuple((float(x), float(y)) for x, y in screen),
    )


def _parse_time_range(
    start: float | None, end: float | None, analyzed_range: TimeRange = FULL_RANGE
) -> TimeRange:
    """Return the range from `start` to `end` seconds, which default to and must lie in `analyzed_range`."""
    time_range = TimeRange(
        float(analyzed_range.start if start is None else start),
        float(analyzed_range.end if end is None else end),
    )
    if not (0 <= time_range.start < math.inf and (time_range.start < time_range.end or end is None)):
        raise InputError(
            f"the range from {time_range.start:g} s to {time_range.end:g} s is invalid: "
            "--start must be 0 or more, and --end must be greater than --start"
        )
    if not analyzed_range.start <= time_range.start < time_range.end <= analyzed_range.end:
        end_text = "the end" if analyzed_range.end == math.inf else format_time(analyzed_range.end)
        raise InputError(
            f"the plan covers only {format_time(analyzed_range.start)} to {end_text}: "
            "keep --start and --end within that, or analyze again"
        )
    return time_range


def _parse_output_path(output: StrPath) -> Path:
    """Return `output` as a path, or raise OutputError unless its suffix is in `MP4_SUFFIXES`."""
    if Path(output).suffix.lower() not in MP4_SUFFIXES:
        raise OutputError(f"the output {output} is not named as an MP4 file: end the name with .mp4")
    return Path(output)
