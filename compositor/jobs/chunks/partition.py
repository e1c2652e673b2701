"""Partitioning of a render into chunks, each of which can be rendered from its own description alone."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from compositor.core.time_range import TimeRange
from compositor.jobs.cache_key import compute_cache_key, compute_code_version, normalize_numbers
from compositor.jobs.store import CHUNK_SUFFIX
from compositor.matting.source import ShotTable
from compositor.options import Options
from compositor.plan.model import Plan, Screen
from compositor.render.layer_builder import LEAD_IN_SECONDS
from compositor.render.output_format import OutputFormat
from compositor.render.presentation.scene_statistics import SceneStatistics

MAX_PRORES_CHUNK_PIXELS = 150e6  # About 65 MB of ProRes. An encoded chunk is held in memory.
MIN_PRORES_CHUNK_SECONDS = 0.5
MIN_LAST_CHUNK_FRACTION = 0.25  # Of the chunk duration. A shorter remainder extends the previous chunk.


@dataclass(frozen=True)
class Chunk:
    """A time range of the output, with all that is needed to render it. Times are in seconds."""

    entry_name: str  # In the job's store. It is a digest of everything that the encoded frames depend on.
    lead_in_start: float  # The frames from here to `start` only warm up the renderer.
    start: float
    end: float
    screens: tuple[Screen, ...]  # With only the spans that this chunk needs.
    keyframe_times: tuple[float, ...]  # The chapter starts within it.
    scene: SceneStatistics
    shots: ShotTable
    encoder_thread_count: int  # x264's output depends on it, so a worker does not choose its own.


def partition_chunks(
    plan: Plan, output_format: OutputFormat, scene: SceneStatistics, encoder_thread_count: int
) -> list[Chunk]:
    """Return the consecutive chunks that cover the time range of `output_format.source`.

    `scene` has the recording's statistics for grading and layouts. It and `encoder_thread_count` change the
    encoded frames, so both are part of each chunk's `entry_name`.
    """
    options = output_format.options
    screens = normalize_numbers(plan.screens, tuple[Screen, ...])
    shots = normalize_numbers(ShotTable.from_plan(plan), ShotTable)
    shared_dependencies = (
        compute_code_version(),
        plan.video.fingerprint,
        options.get_render_options(),
        scene,
        shots,
        encoder_thread_count,
    )
    chunks = []
    for start, end in pairwise(_compute_boundaries(output_format, plan.video.duration)):
        lead_in_start = max(output_format.source.time_range.start, start - LEAD_IN_SECONDS)
        decoded_range = TimeRange(lead_in_start, end)
        chunk_screens = tuple(_slice_screen(screen, decoded_range) for screen in screens)
        keyframe_times = tuple(chapter.start for chapter in plan.chapters if start < chapter.start < end)
        span_dependencies = list(_iter_span_dependencies(chunk_screens, plan, decoded_range, options))
        entry_name = (
            compute_cache_key(
                shared_dependencies, lead_in_start, start, end, keyframe_times, span_dependencies
            )
            + CHUNK_SUFFIX
        )
        chunks.append(
            Chunk(
                entry_name,
                lead_in_start,
                start,
                end,
                chunk_screens,
                keyframe_times,
                scene,
                shots,
                encoder_thread_count,
            )
        )
    return chunks


def _compute_boundaries(output_format: OutputFormat, video_duration_seconds: float) -> list[float]:
    """Return the chunk boundaries in seconds, including the start and the possibly infinite end.

    The others are multiples of the chunk duration, so that a correction invalidates only the chunks that it
    overlaps. That duration is the option `chunk_seconds`, reduced for ProRes by `MAX_PRORES_CHUNK_PIXELS`.
    """
    start, end = output_format.source.time_range
    chunk_seconds = output_format.options.chunk_seconds
    if output_format.options.encoder == "prores":
        max_frame_count = MAX_PRORES_CHUNK_PIXELS / math.prod(output_format.size)
        max_seconds = round(max_frame_count / float(output_format.source.frame_rate))
        chunk_seconds = min(chunk_seconds, max(MIN_PRORES_CHUNK_SECONDS, max_seconds))
    first_index = math.floor(start / chunk_seconds) + 1
    last_index = math.floor(min(end, video_duration_seconds) / chunk_seconds - MIN_LAST_CHUNK_FRACTION)
    return [start, *(index * chunk_seconds for index in range(first_index, last_index + 1)), end]


def _slice_screen(screen: Screen, time_range: TimeRange) -> Screen:
    """Return `screen` with only the spans that overlap `time_range`, and one more on each side.

    A fade takes its pages from the adjacent spans.
    """
    indices = [
        index
        for index, span in enumerate(screen.spans)
        if span.end > time_range.start and span.start < time_range.end
    ]
    return Screen(screen.spans[max(0, indices[0] - 1) : indices[-1] + 2] if indices else ())


def _iter_span_dependencies(
    screens: Sequence[Screen], plan: Plan, time_range: TimeRange, options: Options
) -> Iterator[object]:
    """Yield the values of the spans that the frames in `time_range` depend on, for the cache key.

    Values that change no pixel, such as a confidence or a span outside the range, are omitted.
    """
    start, end = time_range
    for screen_index, screen in enumerate(screens):
        for span_index, span in enumerate(screen.spans):
            if span.end <= start or span.start >= end:
                continue
            if options.layout != "room" and (slide := span.get_inferred_slide(options.show_inferred)):
                deck_fingerprint = plan.decks[slide.deck - 1].fingerprint
                yield screen_index, max(span.start, start), min(span.end, end), slide, deck_fingerprint
            if layer_spec := screen.get_layer_spec(span_index):
                _, *slides = layer_spec
                deck_fingerprints = [plan.decks[slide.deck - 1].fingerprint for slide in slides]
                # A clean plate is measured over its entire span, and a fade uses those of its neighbors.
                plate_spans = screen.get_adjacent_spans(span_index) if span.state == "fade" else (span,)
                plate_values = [
                    (plate_span.start, plate_span.end, plate_span.position, plate_span.elements)
                    for plate_span in plate_spans
                    if plate_span
                ]
                yield (
                    screen_index,
                    span.start,
                    span.end,
                    layer_spec,
                    deck_fingerprints,
                    span.wipe,
                    plate_values,
                )
