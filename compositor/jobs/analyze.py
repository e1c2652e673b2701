"""The analysis task, which makes a plan from a recording and its decks, and the cache of its result."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import msgspec

from compositor.analysis.chapters import derive_chapters, merge_chapters
from compositor.analysis.pipeline import find_screens
from compositor.core.errors import InputError, NoMatchError
from compositor.core.progress import ProgressCallback
from compositor.core.time_range import FULL_RANGE, TimeRange
from compositor.deck.ocr import extract_slide_texts
from compositor.deck.shown_slides import ShownSlides
from compositor.jobs.cache_key import compute_cache_key, compute_code_version
from compositor.jobs.context import JobContext
from compositor.jobs.inputs import JobInputs
from compositor.jobs.store import ANALYSIS_SUFFIX
from compositor.options import Options
from compositor.plan.issues import Issue
from compositor.plan.model import OFFSCREEN_REASON, DeckFile, Plan, Screen, VideoFile
from compositor.plan.span_operations import fill_gaps, find_offscreen_ranges
from compositor.transcript.sources.discovery import load_video_captions


@dataclass(frozen=True)
class AnalysisResult:
    """A plan whose pages are not compared with the screen yet, and what decoding found."""

    plan: Plan
    frame_times: list[float]  # Of every frame, in seconds.
    decode_errors: list[Issue]
    notes: list[str]  # For the summary.
    skipped_ranges: list[TimeRange]  # Between keyframes, where no frame was decoded.


def analyze_recording(
    inputs: JobInputs, options: Options, forced_decode_times: Sequence[float], progress: ProgressCallback
) -> AnalysisResult:
    """Find the screens, spans and chapters of the recording. This is a task for a `Runner`.

    The frames around `forced_decode_times`, in seconds, are decoded even if the keyframe scan would skip
    them. Raise NoMatchError if no page is found, unless `options.allow_no_match`.
    """
    video = inputs.video
    screens, frame_table = find_screens(
        video, inputs.decks, options, inputs.screen_hint, forced_decode_times, progress
    )
    if frame_table.decode_errors:
        inputs.require_unchanged()
    *frame_times, end_seconds = frame_table.times
    decoded_range = TimeRange(video.time_range.start, end_seconds)
    captions_failure = ""
    try:
        screens, notes = _infer_offscreen_spans(
            inputs, options.captions_encoding, screens, decoded_range, progress
        )
    except InputError as error:
        if inputs.captions_path:  # Captions that the caller did not ask for do not stop a job.
            raise
        captions_failure = f"the captions were not used, because {error}"
        notes = [captions_failure]
    if not screens and not options.allow_no_match:
        if captions_failure:
            raise NoMatchError(f"no page was found in any frame of {video.path}, and {captions_failure}")
        raise NoMatchError(
            f"no page was found in any frame, so the deck does not seem to belong to {video.path}: "
            + "; ".join(["check the files, or pass --allow-no-match", *notes])
        )
    skipped_ranges = frame_table.list_skipped_ranges()
    screens = [fill_gaps(screen, decoded_range, OFFSCREEN_REASON) for screen in screens]
    plan = _build_plan(inputs, screens, end_seconds)
    return AnalysisResult(plan, frame_times, frame_table.decode_errors, notes, skipped_ranges)


def load_or_analyze(context: JobContext, forced_decode_times: Sequence[float]) -> AnalysisResult:
    """Return the result of `analyze_recording` from the job's store, computing and storing it if needed.

    `forced_decode_times` are the times in seconds around which no frame may be skipped.
    """
    entry_name = get_analysis_entry_name(context, forced_decode_times)
    data = context.store.read_entry(entry_name)
    if data is None:
        result = context.runner.run_task(
            analyze_recording, context.inputs, context.options, forced_decode_times, progress=context.progress
        )
        data = msgspec.msgpack.encode(result, enc_hook=os.fsencode)
        context.store.write_entry(entry_name, data)
    # A new result is decoded too, so that a resumed job continues from exactly the same values.
    result = msgspec.msgpack.decode(
        data, type=AnalysisResult, dec_hook=lambda _, path: Path(os.fsdecode(path))
    )
    return replace(result, plan=context.inputs.relocate_plan(result.plan))


def get_analysis_entry_name(context: JobContext, forced_decode_times: Sequence[float]) -> str:
    """Return the name of the store entry for this analysis, a digest of everything that it depends on."""
    cache_key = compute_cache_key(
        compute_code_version(),
        context.inputs.all_fingerprints,
        context.inputs.time_range,
        context.inputs.screen_hint,
        context.options.get_analysis_key(),
        forced_decode_times,
    )
    return cache_key + ANALYSIS_SUFFIX


def _build_plan(inputs: JobInputs, screens: list[Screen], end_seconds: float) -> Plan:
    """Return the plan of `screens`, with chapters from their slides and those embedded in the recording.

    `end_seconds` is the end of the last frame that was analyzed.
    """
    video = inputs.video
    time_range = inputs.time_range
    video_fingerprint, *deck_fingerprints = inputs.fingerprints
    # Unless the analysis stopped early, the frames give a more reliable duration than the container.
    stopped_early = time_range.end <= end_seconds
    duration = max(end_seconds, video.container_duration_seconds) if stopped_early else end_seconds
    analyzed_range = (
        None if time_range == FULL_RANGE else (time_range.start, min(time_range.end, end_seconds))
    )
    plan = Plan(
        VideoFile(video.path, video_fingerprint, video.size, duration, analysed=analyzed_range),
        tuple(map(DeckFile, inputs.deck_paths, deck_fingerprints, inputs.decks.page_counts, strict=True)),
        tuple(screens),
        merge_chapters(derive_chapters(screens, inputs.decks), video.recording.chapters, duration),
    )
    return inputs.relocate_plan(plan)


def _infer_offscreen_spans(
    inputs: JobInputs,
    captions_encoding: str | None,
    screens: list[Screen],
    time_range: TimeRange,
    progress: ProgressCallback,
) -> tuple[list[Screen], list[str]]:
    """Return `screens` with pages inferred from the captions, and notes for the summary.

    Spans in the state "inferred" are added only to the parts of `time_range` in which no screen has a span.

    Raises:
        InputError: The captions are unreadable, or the pages need OCR, which is unavailable.
    """
    if not find_offscreen_ranges(screens, time_range):
        return screens, []
    decks = inputs.decks
    slides = ShownSlides(screens, decks).list_presented_slides()
    deck_text = (line.text for slide in slides for line in decks.extract_text_lines(slide))
    captions = load_video_captions(inputs.video, inputs.captions_path, captions_encoding, deck_text)
    if not captions.cues:
        return screens, list(captions.notes)
    lines_by_slide, ocr_notes = extract_slide_texts(decks, slides, None, progress)
    from compositor.transcript import span_inference  # SciPy is slow to import.

    slide_texts = [[line.text for line in lines] for lines in lines_by_slide]
    screens = span_inference.add_inferred_spans(screens, slides, slide_texts, captions.cues, time_range)
    get_heading = partial(decks.get_title, was_shown=False)
    screens = [span_inference.mark_spoken_headings(screen, get_heading, captions.cues) for screen in screens]
    return screens, [*captions.notes, *ocr_notes]
