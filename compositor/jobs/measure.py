"""The task that compares a plan's pages with the screen, and the cache of the clean plates it measures.

A clean plate is the screen as the camera saw it during one span, with nothing in front. To measure a span is
to build its plates, and from them its element states: the words and drawings in which the screen differs from
the page. A slide span is one in the state "slide".
"""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial

import msgspec
from msgspec.structs import replace

from compositor.analysis.chapters import retitle_chapters
from compositor.core.concurrency import get_cpu_count, open_thread_pool
from compositor.core.progress import ProgressCallback, Stage
from compositor.jobs.cache_key import compute_cache_key, compute_code_version, normalize_numbers
from compositor.jobs.execution.local_runner import Runner
from compositor.jobs.inputs import JobInputs
from compositor.jobs.store import PLATES_SUFFIX, JobStore
from compositor.matting.borders import find_active_area
from compositor.matting.calibration import calibrate_shot, group_shots
from compositor.matting.measurement import SpanKey
from compositor.matting.plate import Measurement
from compositor.matting.source import PlateSource, ShotTable
from compositor.plan.model import Comparison, Plan, Screen, Span

MAX_THREAD_COUNT = 8
NOT_ON_SCREEN_REASON = "too little of the page is on the screen to check it"


def open_plates(inputs: JobInputs, shots: ShotTable, store: JobStore | None = None) -> PlateSource:
    """Return a source that measures clean plates on demand, and caches them in `store` if there is one.

    `shots` has the plan's calibrations and active area.
    """
    return PlateSource(
        inputs.full_video,
        inputs.decks,
        shots,
        partial(_load_or_measure, inputs, store) if store else None,
    )


def list_plate_entry_names(inputs: JobInputs, plan: Plan) -> list[str]:
    """Return the names of the store entries that hold the clean plates of `plan`."""
    shots = ShotTable.from_plan(plan)
    return [
        _get_plate_entry_name(inputs, shots.make_key(screen_index, span, plan.video.size))
        for screen_index, span in _list_slide_spans(plan)
    ]


def ensure_plan_measured(
    inputs: JobInputs, plan: Plan, store: JobStore | None, runner: Runner, progress: ProgressCallback
) -> Plan:
    """Return the result of `measure_plan` from `runner`, or `plan` itself if nothing needs measuring."""
    if not (_list_unmeasured_spans(inputs, plan) or _needs_calibration(plan)):
        return plan
    return runner.run_task(measure_plan, inputs, plan, store, progress=progress)


def measure_plan(inputs: JobInputs, plan: Plan, store: JobStore | None, progress: ProgressCallback) -> Plan:
    """Return `plan` with element states for each slide span in `inputs.time_range` that lacks them.

    A plan that has never been measured is calibrated first. Words that the screen did not show are removed
    from the chapter titles. This is a task for a `Runner`.
    """
    unmeasured_spans = _list_unmeasured_spans(inputs, plan)
    compared_spans = {}
    with (
        inputs.full_video.container_pool.keep_open(),
        open_thread_pool(min(get_cpu_count(), MAX_THREAD_COUNT)) as executor,
    ):
        if _needs_calibration(plan):
            plan = _calibrate_plan(inputs, plan, executor)
        plates = open_plates(inputs, ShotTable.from_plan(plan), store)
        results = executor.map(lambda indexed_span: _compare_span(plates, *indexed_span), unmeasured_spans)
        for indexed_span, compared_span in zip(unmeasured_spans, results, strict=True):
            compared_spans[indexed_span] = compared_span
            progress(Stage.COMPARING_PAGES, len(compared_spans) / len(unmeasured_spans))
    inputs.require_unchanged()
    screens = tuple(
        Screen(tuple(compared_spans.get((screen_index, span), span) for span in screen.spans))
        for screen_index, screen in enumerate(plan.screens)
    )
    return replace(plan, screens=screens, chapters=retitle_chapters(plan, screens, inputs.decks))


def _needs_calibration(plan: Plan) -> bool:
    """Return whether `plan` has slide spans and was never measured.

    A confirmed span's comparison does not count as a measurement, because it may come from an earlier plan.
    """
    spans = [span for _, span in _list_slide_spans(plan)]
    is_measured = plan.calibrations or any(span.comparison and not span.confirmed for span in spans)
    return bool(spans) and not is_measured


def _calibrate_plan(inputs: JobInputs, plan: Plan, executor: Executor) -> Plan:
    """Return `plan` with the frame's area within its black borders, and its screens' calibrations.

    Each shot of a screen that shows enough pages gets a `Calibration`. This decodes video on `executor`.
    """
    video = inputs.full_video
    active_area = find_active_area(video, [span for _, span in _list_slide_spans(plan)])
    calibrations = tuple(
        calibrate_shot(video, inputs.decks, *shot, active_area, executor.map)
        for screen_number, screen in enumerate(plan.screens, 1)
        for shot in group_shots(screen_number, screen.spans, video.size)
    )
    return replace(plan, video=replace(plan.video, active_area=active_area), calibrations=calibrations)


def _compare_span(plates: PlateSource, screen_index: int, span: Span) -> Span:
    """Return `span` with its element states, or as "differs" if it has no plate and is not confirmed.

    This measures the span's clean plates, which decodes video unless `plates` has them cached.
    """
    assert span.slide
    measurement = plates.measure(screen_index, span)
    if measurement.plates or span.confirmed:
        return replace(span, comparison=Comparison(span.slide, measurement.elements))
    return replace(span, state="differs", reason=NOT_ON_SCREEN_REASON)


def _list_slide_spans(plan: Plan) -> list[tuple[int, Span]]:
    """Return each span in the state "slide", with the index of its screen."""
    return [
        (screen_index, span)
        for screen_index, screen in enumerate(plan.screens)
        for span in screen.spans
        if span.state == "slide"
    ]


def _list_unmeasured_spans(inputs: JobInputs, plan: Plan) -> list[tuple[int, Span]]:
    """Return the slide spans that overlap `inputs.time_range` and have no element states."""
    start, end = inputs.time_range
    return [
        (screen_index, span)
        for screen_index, span in _list_slide_spans(plan)
        if span.elements is None and span.start < end and span.end > start
    ]


def _get_plate_entry_name(inputs: JobInputs, span_key: SpanKey) -> str:
    """Return the name of the store entry that caches the clean plates of the span with `span_key`."""
    normalized_key = normalize_numbers(span_key, SpanKey)
    return compute_cache_key(compute_code_version(), inputs.fingerprints, normalized_key) + PLATES_SUFFIX


def _load_or_measure(
    inputs: JobInputs, store: JobStore, span_key: SpanKey, measure: Callable[[], Measurement]
) -> Measurement:
    """Return the measurement for `span_key` from `store`, or call `measure` and store its result."""
    entry_name = _get_plate_entry_name(inputs, span_key)
    if data := store.read_entry(entry_name):
        return msgspec.msgpack.decode(data, type=Measurement)
    measurement = measure()
    if inputs.has_video_size_changed():
        inputs.require_unchanged()
    store.write_entry(entry_name, msgspec.msgpack.encode(measurement))
    return measurement
