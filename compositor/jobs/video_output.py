"""Production of a job's video track: analysis if there is no plan, and then rendering or a stream copy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from compositor.jobs.analyze import AnalysisResult, get_analysis_entry_name, load_or_analyze
from compositor.jobs.chunks.assembly import concatenate_chunks, render_missing_chunks
from compositor.jobs.context import JobContext
from compositor.jobs.corrections import merge_saved_corrections
from compositor.jobs.measure import ensure_plan_measured
from compositor.jobs.repeated_pages import require_unrepeated_pages
from compositor.media.decode.video_reader import VideoReader
from compositor.media.encode.video_track import StreamCopyTrack, VideoTrack, get_stream_copy_obstacle
from compositor.options import Options
from compositor.plan.issues import Issue
from compositor.plan.model import Plan


@dataclass(frozen=True)
class VideoOutput:
    """A video track that is ready for muxing, and what was learned while producing it."""

    plan: Plan  # The plan that the track shows, with its measurements.
    track: VideoTrack
    issues: Sequence[Issue] = ()
    unplanned_change_times: Sequence[float] = ()  # When a screen changed within a span, in seconds.
    notes: Sequence[str] = ()
    entry_names: Sequence[str] = ()  # The analyses and chunks in the store that it was made from.

    @property
    def is_stream_copy(self) -> bool:
        return isinstance(self.track, StreamCopyTrack)


def produce_from_plan(
    context: JobContext, plan: Plan, decode_errors: Sequence[Issue] | None = None
) -> VideoOutput:
    """Render `plan`, or copy the source's video stream if `should_copy_video`.

    Copying does not detect damage, so the recording is decoded first, unless `decode_errors` are given.
    """
    video = context.inputs.video
    require_unrepeated_pages(plan, video.recording)
    if not should_copy_video(plan, video, context.options):
        return _measure_and_render(context, plan)
    if decode_errors is None:
        decode_errors = video.find_decode_errors(context.progress)
        if decode_errors:
            context.inputs.require_unchanged()
    # The comparison decides which words the chapter titles may have.
    plan = ensure_plan_measured(context.inputs, plan, context.store, context.runner, context.progress)
    track = StreamCopyTrack(video, context.options.keep_metadata, is_damaged=bool(decode_errors))
    return VideoOutput(plan, track, decode_errors)


def produce_from_analysis(context: JobContext, plan_path: Path | None) -> VideoOutput:
    """Analyze the recording, merge the corrections from the plan at `plan_path`, and produce the track.

    If rendering detects a change in frames that the analysis skipped, the screen may have shown another page
    between two keyframes. The analysis is then repeated with those frames, and the affected chunks with it.
    A stream copy decodes nothing, so its analysis must not skip any frame.
    """
    full_scan_context = replace(context, options=msgspec.structs.replace(context.options, skim=False))
    if context.options.encoder == "copy":
        context = full_scan_context
    analysis = _analyze_with_corrections(context, plan_path, ())
    if analysis.skipped_ranges and should_copy_video(analysis.plan, context.inputs.video, context.options):
        return produce_from_analysis(full_scan_context, plan_path)
    analysis_entry_names = [get_analysis_entry_name(context, ())]
    output = produce_from_plan(context, analysis.plan, analysis.decode_errors)
    missed_change_times = [
        time
        for time in output.unplanned_change_times
        if any(skipped.start < time < skipped.end for skipped in analysis.skipped_ranges)
    ]
    if missed_change_times:
        analysis = _analyze_with_corrections(context, plan_path, missed_change_times)
        analysis_entry_names.append(get_analysis_entry_name(context, missed_change_times))
        output = _measure_and_render(context, analysis.plan)
    return replace(output, notes=analysis.notes, entry_names=[*analysis_entry_names, *output.entry_names])


def should_copy_video(plan: Plan, video: VideoReader, options: Options) -> bool:
    """Return whether to copy the video stream instead of encoding it.

    Besides the encoder "copy", this applies to H.264 that would not change, because all the pages of `plan`
    were inferred from the transcript and so only give chapters.
    """
    if options.encoder == "copy":
        return True
    has_inferred_spans = any(span.state == "inferred" for screen in plan.screens for span in screen.spans)
    is_unchanged = not plan.get_visible_slides() and not options.changes_full_frame
    is_same_codec = options.encoder == "libx264" and video.codec_name == "h264"
    return has_inferred_spans and is_unchanged and is_same_codec and not get_stream_copy_obstacle(video)


def _analyze_with_corrections(
    context: JobContext, plan_path: Path | None, forced_decode_times: Sequence[float]
) -> AnalysisResult:
    """Return the cached or new analysis, with the corrections of the plan at `plan_path` and their notes.

    `forced_decode_times` are the times in seconds around which no frame may be skipped.
    """
    analysis = load_or_analyze(context, forced_decode_times)
    plan, correction_notes = merge_saved_corrections(plan_path, analysis.plan, context.inputs)
    return replace(analysis, plan=plan, notes=analysis.notes + correction_notes)


def _measure_and_render(context: JobContext, plan: Plan) -> VideoOutput:
    """Compare the pages of `plan` with the screen where that is not done yet, and render the video track.

    Clean plates and encoded chunks are read from the job's store, and those missing are added to it.
    """
    plan = ensure_plan_measured(context.inputs, plan, context.store, context.runner, context.progress)
    chunks = render_missing_chunks(context, plan)
    return VideoOutput(
        plan,
        concatenate_chunks(context, chunks),
        issues=chunks.issues,
        unplanned_change_times=chunks.unplanned_change_times,
        entry_names=chunks.entry_names,
    )
