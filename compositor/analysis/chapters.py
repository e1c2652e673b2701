"""Derivation of chapters from the spans of a plan's screens."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec

from compositor.analysis.parameters import DEFAULT_ANALYSIS_PARAMETERS
from compositor.analysis.parameters.timeline import ChapterParameters
from compositor.core.time_range import TIMESTAMP_TOLERANCE_SECONDS
from compositor.deck.builds import BuildDetector
from compositor.deck.collection import DeckCollection
from compositor.deck.shown_text import ShownText
from compositor.plan.model import Chapter, Crop, Plan, Screen, Slide

MIN_CHAPTER_SECONDS = 2.0  # Stored corrections are matched to chapters within this interval too.


@dataclass(frozen=True)
class _SlideInterval:
    """A time range in which one slide is shown."""

    page: int  # The first build step in this interval.
    start: float
    end: float
    slide: Slide  # Of that step.


def derive_chapters(
    screens: Sequence[Screen],
    decks: DeckCollection,
    parameters: ChapterParameters = DEFAULT_ANALYSIS_PARAMETERS.chapters,
) -> tuple[Chapter, ...]:
    """Return a chapter at 0, and one for each slide that is shown for at least `MIN_CHAPTER_SECONDS`.

    A slide's build steps, and brief returns to earlier slides, stay within its chapter.
    """
    builds = BuildDetector(decks)
    intervals = [
        interval
        for interval in _merge_intervals(_list_intervals(screens, decks), builds, parameters)
        if interval.end - interval.start >= MIN_CHAPTER_SECONDS - TIMESTAMP_TOLERANCE_SECONDS
    ]
    chapter_intervals: list[_SlideInterval] = []
    for index, interval in enumerate(intervals):
        if chapter_intervals and (
            _is_same_slide(chapter_intervals[-1], interval, builds)
            or _is_brief_return(intervals[index:], chapter_intervals[-1].page, parameters)
        ):
            continue
        chapter_intervals.append(interval)
    chapters = [
        Chapter(interval.start, _find_shown_title(interval.slide, screens, decks))
        for interval in chapter_intervals
    ]
    if chapters and chapters[0].start < MIN_CHAPTER_SECONDS:
        return Chapter(0.0, chapters[0].title), *chapters[1:]
    return Chapter(0.0, "Start"), *chapters


def retitle_chapters(old_plan: Plan, screens: Sequence[Screen], decks: DeckCollection) -> tuple[Chapter, ...]:
    """Return the chapters of `old_plan`, with their titles derived again from `screens`.

    `screens` are those of `old_plan`, with more evidence of which words were shown. A title is kept if it is
    confirmed, or was not derived from the old spans because it is the user's or the recording's.
    """
    old_titles, new_titles = (
        {chapter.start: chapter.title for chapter in derive_chapters(screen_list, decks)}
        for screen_list in (old_plan.screens, screens)
    )

    def retitle_chapter(chapter: Chapter) -> Chapter:
        if chapter.confirmed or chapter.title not in old_titles.values():
            return chapter
        # Several slides may have had one title, and the user may have moved the chapter.
        starts = (start for start, title in old_titles.items() if title == chapter.title)
        start = min(starts, key=lambda start: abs(start - chapter.start))
        return Chapter(chapter.start, new_titles.get(start, chapter.title))

    return tuple(map(retitle_chapter, old_plan.chapters))


def title_inferred_chapters(plan: Plan, decks: DeckCollection) -> tuple[Chapter, ...]:
    """Return the chapters of `plan`, titled as if all its inferred spans were confirmed.

    An inferred span has its slide from the transcript. Until it is confirmed, its chapter may have only a
    numbered title.
    """
    if not plan.has_unconfirmed_inferences:
        return plan.chapters
    screens = [
        Screen(
            tuple(
                msgspec.structs.replace(span, confirmed=True) if span.state == "inferred" else span
                for span in screen.spans
            )
        )
        for screen in plan.screens
    ]
    return retitle_chapters(plan, screens, decks)


def merge_chapters(
    derived: Sequence[Chapter], embedded: Sequence[Chapter], duration: float
) -> tuple[Chapter, ...]:
    """Return the `embedded` chapters that start before `duration`, and the `derived` ones not near them.

    `embedded` are the recording's own, `derived` are from `derive_chapters`, and `duration` is in seconds.
    Near means within `MIN_CHAPTER_SECONDS`. The result is sorted, and always has a chapter at 0.
    """
    embedded_titles = {chapter.start: chapter.title for chapter in embedded if chapter.start < duration}
    titles = dict(embedded_titles)
    for chapter in derived:
        if all(abs(chapter.start - start) >= MIN_CHAPTER_SECONDS for start in embedded_titles):
            titles[chapter.start] = chapter.title
    titles.setdefault(0.0, derived[0].title)
    return tuple(Chapter(start, title) for start, title in sorted(titles.items()))


def _find_shown_title(slide: Slide, screens: Sequence[Screen], decks: DeckCollection) -> str:
    """Return a title for `slide` that has only words the audience saw, or else its numbered title.

    The words come from the longest span whose elements were compared with the screen. A slide that was only
    inferred from the transcript gets its heading if a span is confirmed or the heading was spoken.
    """
    identified_spans = [span for screen in screens for span in screen.spans if span.identified_slide == slide]
    if not any(span.visible_slide or span.confirmed or span.heading_spoken for span in identified_spans):
        return decks.format_numbered_title(slide)
    spans = [span for span in identified_spans if span.visible_slide]
    if compared_spans := [span for span in spans if span.elements is not None]:
        longest_span = max(compared_spans, key=lambda span: span.end - span.start)
        title = decks.find_title(slide, ShownText.from_span(decks.extract_text_lines(slide), longest_span))
        return title or decks.format_numbered_title(slide)
    if spans and all(span.state == "differs" and not span.confirmed for span in spans):
        return decks.format_numbered_title(slide)  # The screen had another version, and it was not compared.
    return decks.get_title(slide, was_shown=bool(spans))


def _list_intervals(screens: Sequence[Screen], decks: DeckCollection) -> list[_SlideInterval]:
    """Return the disjoint intervals in which a slide is identified, in time order.

    An interval includes the fade before it. Where screens overlap in time, the one with the most distinct
    slides has priority.
    """
    intervals: list[_SlideInterval] = []
    for screen in sorted(screens, key=lambda screen: -len({span.identified_slide for span in screen.spans})):
        occupied_intervals = sorted(intervals, key=lambda interval: interval.start)
        for index, span in enumerate(screen.spans):
            if not (slide := span.identified_slide):
                continue
            page = decks.get_index(slide)
            follows_fade = index > 0 and screen.spans[index - 1].state == "fade"
            start = screen.spans[index - 1].start if follows_fade else span.start
            for occupied in occupied_intervals:
                if occupied.end > start and occupied.start < span.end:
                    if occupied.start > start:
                        intervals.append(_SlideInterval(page, start, occupied.start, slide))
                    start = occupied.end
            if start < span.end:
                intervals.append(_SlideInterval(page, start, span.end, slide))
    return sorted(intervals, key=lambda interval: interval.start)


def _merge_intervals(
    intervals: list[_SlideInterval], builds: BuildDetector, parameters: ChapterParameters
) -> list[_SlideInterval]:
    """Merge consecutive intervals of one slide or its build steps, if their gap is short enough.

    The gap must be less than `max_interruption_seconds`. `intervals` are in time order.
    """
    merged: list[_SlideInterval] = []
    for interval in intervals:
        if (
            merged
            and interval.start - merged[-1].end < parameters.max_interruption_seconds
            and _is_same_slide(merged[-1], interval, builds)
        ):
            merged[-1] = replace(merged[-1], end=interval.end)
        else:
            merged.append(interval)
    return merged


def _is_same_slide(first: _SlideInterval, second: _SlideInterval, builds: BuildDetector) -> bool:
    """Return whether two intervals show one slide, or build steps of one slide.

    The slides of a borderless handout page share one index, and differ only in their crops.
    """
    if first.page == second.page:
        return _compute_overlap_fraction(first.slide.crop, second.slide.crop) > 0.5
    return builds.is_same_slide(first.page, second.page)


def _compute_overlap_fraction(first: Crop, second: Crop) -> float:
    """Return the area that two crops of one page share, as a fraction of the smaller crop's area."""
    width = min(first[2], second[2]) - max(first[0], second[0])
    height = min(first[3], second[3]) - max(first[1], second[1])
    min_area = min((right - left) * (bottom - top) for left, top, right, bottom in (first, second))
    return max(0.0, width) * max(0.0, height) / min_area


def _is_brief_return(
    intervals: list[_SlideInterval], current_page: int, parameters: ChapterParameters
) -> bool:
    """Return whether the first of `intervals` has a page before `current_page`, for a short time only.

    `intervals` are all the remaining ones. The time ends when they reach `current_page` or a later page, or
    else at their end, and must be less than `min_return_seconds`.
    """
    first = intervals[0]
    resume_time = next(
        (interval.start for interval in intervals if interval.page >= current_page), intervals[-1].end
    )
    return first.page < current_page and resume_time - first.start < parameters.min_return_seconds
