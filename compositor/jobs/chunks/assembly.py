"""Rendering of the chunks that the store lacks, and concatenation of all chunks into a video track."""

from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from compositor.core.concurrency import get_cpu_count
from compositor.core.errors import InputError
from compositor.core.progress import ProgressCallback, Stage
from compositor.jobs.chunks.encoder_settings import build_encoder_settings
from compositor.jobs.chunks.partition import partition_chunks
from compositor.jobs.chunks.thread_plan import ThreadPlan
from compositor.jobs.chunks.worker import EncodedChunk, render_chunks
from compositor.jobs.context import JobContext
from compositor.jobs.execution.local_runner import LocalRunner
from compositor.jobs.inputs import JobInputs
from compositor.jobs.measure import open_plates
from compositor.jobs.store import JobStore
from compositor.matting.source import ShotTable
from compositor.media.encode.timing import OutputTiming
from compositor.media.encode.video_encoder import EncodedSegment, EncoderSettings
from compositor.media.encode.video_track import ConcatenatedTrack, get_output_start_pts
from compositor.options import Options
from compositor.plan.issues import Issue
from compositor.plan.model import Plan
from compositor.render.output_format import OutputFormat
from compositor.render.presentation.scene_statistics import (
    SceneStatistics,
    measure_scene,
    needs_scene_statistics,
)


@dataclass(frozen=True)
class RenderedChunks:
    """An index of all the chunks of a plan. The encoded frames stay in the store."""

    entry_names: list[str]  # In presentation order.
    encoder_settings: EncoderSettings
    frame_pts: list[int]  # Of every frame, in decoding order.
    pts_range: range  # From the first frame to the end of the last, in the source's time base.
    issues: list[Issue]
    unplanned_change_times: list[float]  # When a screen changed within a span of the plan, in seconds.


def render_missing_chunks(context: JobContext, plan: Plan) -> RenderedChunks:
    """Render each chunk of `plan` that is not in the store yet, and return the index of all its chunks."""
    inputs = context.inputs
    store = context.store
    scene = SceneStatistics()
    if needs_scene_statistics(context.options):
        scene = context.runner.run_task(
            measure_scene_statistics, inputs, plan, store, context.options, progress=context.progress
        )
    if isinstance(context.runner, LocalRunner):  # A task would end with a slow garbage collection.
        thread_count = choose_encoder_thread_count(inputs, context.options, context.progress)
    else:
        thread_count = context.runner.run_task(
            choose_encoder_thread_count, inputs, context.options, progress=context.progress
        )
    output_format = OutputFormat(inputs.video, context.options)
    chunks = partition_chunks(plan, output_format, scene, thread_count)
    missing_chunks = [chunk for chunk in chunks if store.read_entry(chunk.entry_name) is None]
    if missing_chunks:
        context.runner.map_task(
            render_chunks, inputs, missing_chunks, store, context.options, progress=context.progress
        )
    settings = build_encoder_settings(output_format, thread_count)
    return _index_chunks(store, [chunk.entry_name for chunk in chunks], settings)


def concatenate_chunks(context: JobContext, chunks: RenderedChunks) -> ConcatenatedTrack:
    """Return the video track of `chunks`, which loads them from the store one at a time as it is muxed."""

    def load_segments() -> Iterator[EncodedSegment]:
        for index, entry_name in enumerate(chunks.entry_names):
            context.progress(Stage.JOINING, index / len(chunks.entry_names))
            yield _load_chunk(context.store, entry_name).segment

    video = context.inputs.video
    start_pts = get_output_start_pts(video, chunks.pts_range)
    timing = OutputTiming.from_frames(video, chunks.frame_pts, start_pts, chunks.encoder_settings.is_prores)
    return ConcatenatedTrack(load_segments(), chunks.pts_range, video, chunks.encoder_settings, timing)


def choose_encoder_thread_count(inputs: JobInputs, options: Options, progress: ProgressCallback) -> int:
    """Return the encoder's thread count for this machine's cores.

    This is a task for a `Runner`, so that on a cluster it counts a worker's cores. `progress` is unused.
    """
    output_format = OutputFormat(inputs.video, options)
    return ThreadPlan.from_output_format(output_format, get_cpu_count()).encoder_thread_count


def measure_scene_statistics(
    inputs: JobInputs, plan: Plan, store: JobStore, options: Options, progress: ProgressCallback
) -> SceneStatistics:
    """Measure the brightness, screen colors and speaker framing that grading and layouts need.

    All chunks share the result. This is a task for a `Runner`.
    """
    plates = open_plates(inputs, ShotTable.from_plan(plan), store)
    return measure_scene(inputs.video, plates, plan.screens, options, progress)


def _index_chunks(store: JobStore, entry_names: list[str], settings: EncoderSettings) -> RenderedChunks:
    """Load the chunks `entry_names` one at a time, and return their timestamps and diagnostics."""
    frame_timestamps: list[int] = []
    end_pts = 0
    issues = []
    unplanned_change_times = []
    for entry_name in entry_names:
        chunk = _load_chunk(store, entry_name)
        frame_timestamps += (frame.pts for frame in chunk.segment.frames)
        end_pts = max([end_pts, *(frame.pts + frame.duration_ticks for frame in chunk.segment.frames)])
        issues += chunk.issues
        unplanned_change_times += chunk.unplanned_change_times
    pts_range = range(min(frame_timestamps), end_pts)
    return RenderedChunks(entry_names, settings, frame_timestamps, pts_range, issues, unplanned_change_times)


def _load_chunk(store: JobStore, entry_name: str) -> EncodedChunk:
    """Decode the entry `entry_name` of `store`. Raise InputError if it is missing or corrupt."""
    data = store.read_entry(entry_name)
    if data is None:
        raise InputError(
            f"{entry_name} is missing from {store.directory}: "
            "share that directory with all workers, and run the command again"
        )
    return msgspec.msgpack.decode(data, type=EncodedChunk)
