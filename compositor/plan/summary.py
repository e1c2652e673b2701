"""The summary of a finished job: how much was enhanced, which pages never appeared, and what needs review."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from compositor.core.time_range import FULL_RANGE, TimeRange
from compositor.plan.issues import Issue, IssueKind, add_issue, select_rejections
from compositor.plan.model import Crop, Plan, Slide, Span

MIN_DIVISOR_SECONDS = 1e-6  # Prevents a division by zero for an empty time range.


@dataclass(frozen=True)
class SummaryParameters:
    """The thresholds that decide which issues a summary lists."""

    min_confidence: float = 0.75  # A span with a lower confidence is an issue.
    min_span_seconds: float = 0.5  # A shorter span is not an issue, whatever its state and confidence.
    max_merge_gap_seconds: float = 2.0  # An editor would review issues that are closer than this together.
    min_covered_seconds: float = 3.0  # Someone who walks past covers a page for less.
    min_added_area_fraction: float = 0.004  # Of the page. A pointer is smaller.


DEFAULT_SUMMARY_PARAMETERS = SummaryParameters()


@dataclass(frozen=True)
class Summary:
    """The result of `summarize_plan`. The field names are public; docs/api.md lists them."""

    enhanced_share: float  # The fraction of the duration in which at least one screen has an inserted page.
    never_seen: tuple[Slide, ...]  # The pages that neither a screen nor the layout shows.
    doubts: tuple[Issue, ...]  # Sorted by start time.
    confidence: float  # Mean span confidence times the enhanced fraction times the fraction without issues.
    start: float  # The time range that the job covered, in seconds.
    end: float
    notes: tuple[str, ...]  # Messages about what the output omits from the recording.
    screen_count: int  # Of the screens that show a page in the time range.
    chapter_count: int  # Of the chapters that have a frame in the time range.


class _ClippedSpan(NamedTuple):
    """A span that is clipped to the summarized time range."""

    screen_number: int
    span: Span
    is_inserted: bool


def summarize_plan(
    plan: Plan,
    detected_issues: Iterable[Issue] = (),
    time_range: TimeRange = FULL_RANGE,
    notes: Iterable[str] = (),
    is_stream_copy: bool = False,
    parameters: SummaryParameters = DEFAULT_SUMMARY_PARAMETERS,
    *,
    layout_spans: Collection[Span] = (),
    first_frame_time: float = 0.0,
) -> Summary:
    """Return the enhanced fraction, confidence, missing pages and issues of `plan` within `time_range`.

    `detected_issues` are those found while decoding and rendering; the plan's own are added to them. If
    `is_stream_copy`, the video stream was copied, so `enhanced_share` is 0. `layout_spans` are the spans
    inferred from the transcript whose page a layout such as side-by-side shows. They count as enhanced.
    Chapters that end by `first_frame_time`, in seconds, have no frame and are not counted.
    """
    start = time_range.start
    end = min(time_range.end, plan.video.duration)
    duration_seconds = max(end - start, MIN_DIVISOR_SECONDS)
    detected_issues = list(detected_issues)
    clipped_spans = list(_clip_spans(plan, start, end, layout_spans))
    issues = _collect_issues(detected_issues, clipped_spans, parameters)

    inserted_spans = [clipped.span for clipped in clipped_spans if clipped.is_inserted]
    enhanced_seconds = _measure_covered_seconds(inserted_spans, select_rejections(detected_issues))
    enhanced_fraction = min(1.0, enhanced_seconds / duration_seconds)
    issue_free_fraction = max(0.0, 1 - _measure_covered_seconds(issues) / duration_seconds)
    visible_spans = [
        span
        for _, span, is_inserted in clipped_spans
        if span.visible_slide or (is_inserted and span.identified_slide)
    ]
    later_chapter_count = sum(max(start, first_frame_time) < chapter.start < end for chapter in plan.chapters)
    return Summary(
        enhanced_share=0.0 if is_stream_copy else enhanced_fraction,
        never_seen=_find_missing_pages(plan, visible_spans),
        doubts=_merge_issues(issues, parameters.max_merge_gap_seconds),
        confidence=_compute_mean_confidence(visible_spans) * enhanced_fraction * issue_free_fraction,
        start=start,
        end=end,
        notes=tuple(notes),
        screen_count=len({number for number, span, _ in clipped_spans if span.visible_slide}),
        chapter_count=1 + later_chapter_count if plan.chapters else 0,
    )


def _clip_spans(
    plan: Plan, start: float, end: float, layout_spans: Collection[Span]
) -> Iterator[_ClippedSpan]:
    """Yield the spans of all screens that overlap `start` to `end` seconds, clipped to that range.

    A span `is_inserted` if its page is composited onto the screen, or if it is in `layout_spans`.
    """
    for screen_number, screen in enumerate(plan.screens, 1):
        for index, span in enumerate(screen.spans):
            if span.start < end and span.end > start:
                clipped_span = replace(span, start=max(span.start, start), end=min(span.end, end))
                is_inserted = screen.get_layer_spec(index) is not None or span in layout_spans
                yield _ClippedSpan(screen_number, clipped_span, is_inserted)


def _collect_issues(
    detected_issues: list[Issue], clipped_spans: list[_ClippedSpan], parameters: SummaryParameters
) -> list[Issue]:
    """Return `detected_issues`, merged, followed by the issues of `clipped_spans`.

    `MOSTLY_CAMERA` issues that are shorter than `min_covered_seconds` are omitted.
    """
    issues = [
        issue
        for issue in _merge_issues(detected_issues, parameters.max_merge_gap_seconds)
        if issue.kind != IssueKind.MOSTLY_CAMERA or issue.end - issue.start >= parameters.min_covered_seconds
    ]
    for screen_number, span, _ in clipped_spans:
        if issue := _find_content_issue(screen_number, span, parameters.min_added_area_fraction):
            issues.append(issue)
    for screen_number, span, _ in clipped_spans:
        reason = _get_review_reason(span, parameters.min_confidence)
        if reason and span.end - span.start >= parameters.min_span_seconds:
            issues.append(Issue(screen_number, span.start, span.end, reason))
    return issues


def _find_content_issue(screen_number: int, span: Span, min_added_area_fraction: float) -> Issue | None:
    """Return one issue for the time in which the screen's content differs from the page of `span`.

    It covers the "changed" elements or, if there are none, the "added" ones whose box exceeds
    `min_added_area_fraction` of the page. The result is None if no element counts, or `span` is approved or
    not in the state "slide".
    """
    if span.is_approved or span.state != "slide" or not span.slide:
        return None
    elements = span.elements or ()
    changed_elements = [element for element in elements if element.state == "changed"]
    differing_elements = changed_elements or [
        element
        for element in elements
        if element.state == "added" and _compute_box_area(element.box) > min_added_area_fraction
    ]
    if not differing_elements:
        return None
    start = max(span.start, min(element.start or span.start for element in differing_elements))
    end = min(span.end, max(element.end or span.end for element in differing_elements))
    page_name = f"page {span.slide.page} of deck {span.slide.deck}"
    reason = (
        f"{page_name} differs from the screen, whose version is shown"
        if changed_elements
        else f"the screen has writing or content that {page_name} lacks"
    )
    return Issue(screen_number, start, end, reason) if start < end else None


def _compute_box_area(box: Crop) -> float:
    """Return the area of `box` as a fraction of the page."""
    left, top, right, bottom = box
    return (right - left) * (bottom - top)


def _get_review_reason(span: Span, min_confidence: float) -> str | None:
    """Return why the state or confidence of `span` needs review, or None if it does not."""
    if span.is_approved:
        return None
    if span.state == "inferred":
        return "no screen is in shot: the chapters come from the words"
    if span.state == "slide" and span.slide and span.confidence < min_confidence:
        return f"page {span.slide.page} of deck {span.slide.deck} matches only in part"
    if span.state == "differs" or (span.state == "occluded" and span.confidence < min_confidence):
        return f"left as filmed: {span.reason or 'no reason given'}"
    return None


def _merge_issues(issues: list[Issue], max_gap_seconds: float) -> tuple[Issue, ...]:
    """Merge consecutive issues of one screen and reason across gaps under `max_gap_seconds`."""
    merged_issues: list[Issue] = []
    for issue in sorted(issues, key=lambda issue: (issue.screen, issue.start)):
        add_issue(merged_issues, issue, max_gap_seconds)
    return tuple(sorted(merged_issues, key=lambda issue: issue.start))


def _measure_covered_seconds(intervals: Iterable[Span | Issue], exclusions: Iterable[Issue] = ()) -> float:
    """Return the total time during which more `intervals` than `exclusions` are active."""
    events = []
    for interval in intervals:
        events += [(interval.start, 1), (interval.end, -1)]
    for exclusion in exclusions:
        events += [(exclusion.start, -1), (exclusion.end, 1)]
    covered_seconds = 0.0
    active_count = 0
    previous_time = 0.0
    for time, count_change in sorted(events):
        if active_count > 0:
            covered_seconds += time - previous_time
        active_count += count_change
        previous_time = time
    return covered_seconds


def _compute_mean_confidence(spans: list[Span]) -> float:
    """Return the confidence of `spans` weighted by duration, or 0 if there are none."""
    total_seconds = max(sum(span.end - span.start for span in spans), MIN_DIVISOR_SECONDS)
    return sum(span.confidence * (span.end - span.start) for span in spans) / total_seconds


def _find_missing_pages(plan: Plan, visible_spans: list[Span]) -> tuple[Slide, ...]:
    """Return the pages of the plan's decks of which `visible_spans` show no slide."""
    visible_pages = {Slide(span.slide.deck, span.slide.page) for span in visible_spans if span.slide}
    all_pages = (
        Slide(deck_number, page_number)
        for deck_number, deck in enumerate(plan.decks, 1)
        for page_number in range(1, deck.pages + 1)
    )
    return tuple(page for page in all_pages if page not in visible_pages)
