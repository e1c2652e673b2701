"""Merging of a user's corrections into a new plan.

Corrections are the spans and chapter titles that are marked `confirmed`, and the plan's `merged` chapters.
"""

from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from compositor.analysis.chapters import MIN_CHAPTER_SECONDS, derive_chapters, merge_chapters
from compositor.core.errors import InputError
from compositor.core.time_range import format_time
from compositor.deck.shown_slides import ShownSlides
from compositor.imaging.geometry import Placement, Size, compute_overlap_fraction
from compositor.jobs.inputs import JobInputs
from compositor.plan.model import Chapter, Plan, Screen, Slide, Span
from compositor.plan.span_operations import overwrite_spans
from compositor.plan.storage import parse_plan, read_plan_file

# Two placements are the same screen if more than this fraction of the smaller lies within the larger.
SAME_SCREEN_OVERLAP_FRACTION = 0.5
DELETED_SCREEN_REASON = "the screen was deleted from the plan"


def merge_saved_corrections(
    plan_path: Path | None, new_plan: Plan, inputs: JobInputs
) -> tuple[Plan, list[str]]:
    """Return `new_plan` with the corrections of the plan file at `plan_path`, and notes on those lost.

    Edits that were made to the file in another program count as corrections. If `plan_path` is None, missing
    or invalid, `new_plan` is returned unchanged.
    """
    if not (plan_path and plan_path.exists() and (content := read_plan_file(plan_path))):
        return new_plan, []
    try:
        stored = parse_plan(content, plan_path)
    except InputError:
        return new_plan, ["the previous plan is invalid or from a newer release, so no correction is applied"]
    old_plan = stored.confirm_manual_edits()
    written_screen_count = stored.provenance.screen_count if stored.provenance else 0
    # A deleted screen is identified only as the one that remains after the others are matched.
    if len(new_plan.screens) == written_screen_count:
        old_plan = _restore_deleted_screens(old_plan, written_screen_count)
    plan, notes = merge_corrections(old_plan, new_plan, inputs)
    if not stored.provenance:
        notes.append("the previous plan has no checksums, so only its confirmed corrections are applied")
    elif len(old_plan.screens) < written_screen_count:
        notes.append("the deletion of a screen from the previous plan is not applied")
    return plan, notes


def merge_corrections(old_plan: Plan, new_plan: Plan, inputs: JobInputs) -> tuple[Plan, list[str]]:
    """Return `new_plan` with the corrections of `old_plan`, and a note for each one that is lost.

    Confirmed spans overwrite those of the matching screen, and the chapters are derived again. A correction
    is lost if its recording or deck is not among the inputs of `new_plan`.
    """
    if not old_plan.is_corrected:
        return new_plan, []
    if old_plan.video.fingerprint != new_plan.video.fingerprint:
        return new_plan, ["every correction is lost, because the old plan is for another recording"]
    frame_size = new_plan.video.size
    new_index_by_old = _match_screens(old_plan.screens, new_plan.screens, frame_size)
    confirmed_spans = [
        (old_index, span)
        for old_index, screen in enumerate(old_plan.screens)
        for span in screen.spans
        if span.confirmed
    ]
    screens = list(new_plan.screens)
    notes = []
    for old_index, span in confirmed_spans:
        if span.slide:
            slide = _renumber_deck(span.slide, old_plan, new_plan)
            if slide is None:
                notes.append(
                    f"the correction from {format_time(span.start)} to {format_time(span.end)} is lost, "
                    f"because {old_plan.decks[span.slide.deck - 1].path.name} has changed or is not given"
                )
                continue
            span = replace(span, slide=slide)
        placement = find_nearest_placement(old_plan.screens[old_index], _get_midpoint(span), frame_size)
        new_index = _select_screen(span, placement, screens, new_index_by_old.get(old_index), frame_size)
        if new_index is None:
            new_index = len(screens)
            screens.append(Screen(()))
            new_index_by_old.setdefault(old_index, new_index)
        screens[new_index] = overwrite_spans(screens[new_index], [span])
    # A span may have been confirmed before any screen showed that its page has notes.
    screens = list(map(ShownSlides(screens, inputs.decks).crop_inferred_spans, screens))
    plan = replace(new_plan, screens=tuple(screens), merged=old_plan.merged)
    confirmed_chapters = [chapter for chapter in old_plan.chapters if chapter.confirmed]
    return rebuild_chapters(plan, confirmed_chapters, inputs), notes


def rebuild_chapters(plan: Plan, confirmed_chapters: Iterable[Chapter], inputs: JobInputs) -> Plan:
    """Return `plan` with chapters derived from its spans, and then corrected.

    Each time in `plan.merged` removes a chapter, and each of `confirmed_chapters` retitles one: the nearest
    within `MIN_CHAPTER_SECONDS`. A confirmed chapter without such a match is added.
    """
    duration = plan.video.duration
    derived_chapters = derive_chapters(plan.screens, inputs.decks)
    chapters = merge_chapters(derived_chapters, inputs.video.recording.chapters, duration)
    chapter_by_start = {chapter.start: chapter for chapter in chapters}
    unmatched_starts = set(chapter_by_start)
    corrections = [
        *((time, None) for time in plan.merged),
        *((chapter.start, chapter) for chapter in confirmed_chapters),
    ]
    # Exact matches are applied first, so that a nearby correction cannot take their chapters.
    corrections.sort(key=lambda correction: correction[0] not in chapter_by_start)
    for time, confirmed_chapter in corrections:
        start = _find_nearest_chapter_start(time, unmatched_starts)
        unmatched_starts.discard(start)
        if confirmed_chapter:
            chapter_by_start[start] = replace(confirmed_chapter, start=start)
        elif start:
            chapter_by_start.pop(start, None)
    return replace(
        plan,
        chapters=tuple(chapter_by_start[start] for start in sorted(chapter_by_start) if start < duration),
    )


def find_nearest_placement(screen: Screen, time: float, frame_size: Size) -> Placement | None:
    """Return where `screen` is in the frame at `time` in seconds, from the nearest span with a position.

    Return None if no span has a position.
    """
    nearest_span = min(
        (span for span in screen.spans if span.position),
        key=lambda span: (max(span.start - time, time - span.end), -span.end),
        default=None,
    )
    if nearest_span and nearest_span.position:
        return nearest_span.position.get_placement(frame_size, time)
    return None


def _restore_deleted_screens(plan: Plan, screen_count: int) -> Plan:
    """Return `plan` padded to `screen_count` screens, with confirmed spans that keep the camera's image."""
    span = Span(*plan.video.bounded_range, "occluded", reason=DELETED_SCREEN_REASON, confirmed=True)
    return replace(plan, screens=plan.screens + (Screen((span,)),) * (screen_count - len(plan.screens)))


def _find_nearest_chapter_start(time: float, starts: Iterable[float]) -> float:
    """Return the nearest of `starts` within `MIN_CHAPTER_SECONDS` of `time`, or else `time` itself.

    The first chapter, at 0, matches only a `time` of 0.
    """
    if not time:
        return 0.0
    candidates = (start for start in starts if start and abs(start - time) < MIN_CHAPTER_SECONDS)
    return min(candidates, key=lambda start: abs(start - time), default=time)


def _match_screens(
    old_screens: Sequence[Screen], new_screens: Sequence[Screen], frame_size: Size
) -> dict[int, int]:
    """Map old screen indices to new ones, greedily by how long the two screens overlap in the frame.

    An old span counts if more than `SAME_SCREEN_OVERLAP_FRACTION` of the smaller of the two placements lies
    within the larger. If the screen counts are equal, an old screen whose visible spans are all confirmed
    needs no overlap. Unmatched screens are omitted.
    """
    overlap_seconds = np.zeros((len(old_screens), len(new_screens)))
    for (old_index, old_screen), (new_index, new_screen) in product(
        enumerate(old_screens), enumerate(new_screens)
    ):
        for span in old_screen.spans:
            if span.position:
                old_placement = span.position.get_placement(frame_size, _get_midpoint(span))
                new_placement = find_nearest_placement(new_screen, _get_midpoint(span), frame_size)
                if _compute_overlap(old_placement, new_placement) > SAME_SCREEN_OVERLAP_FRACTION:
                    overlap_seconds[old_index, new_index] += span.end - span.start
    new_index_by_old: dict[int, int] = {}
    index_pairs = sorted(np.ndindex(*overlap_seconds.shape), key=lambda pair: -overlap_seconds[pair])
    for old_index, new_index in index_pairs:
        # A screen that the user moved in every span overlaps nothing, and matches the screen that remains.
        is_moved = len(old_screens) == len(new_screens) and all(
            span.confirmed for span in old_screens[old_index].spans if span.visible_slide
        )
        is_unmatched = old_index not in new_index_by_old and new_index not in new_index_by_old.values()
        if is_unmatched and (overlap_seconds[old_index, new_index] or is_moved):
            new_index_by_old[old_index] = new_index
    return new_index_by_old


def _select_screen(
    span: Span,
    placement: Placement | None,
    screens: Sequence[Screen],
    default_index: int | None,
    frame_size: Size,
) -> int | None:
    """Return the index of the screen that receives the confirmed `span`, or None if it needs a new screen.

    `placement` is where the span's old screen was in the frame, and `default_index` is that screen's match in
    `screens`. Either is None if unknown. Screens can swap positions at a cut, so the one at `placement`
    during `span` takes precedence. A screen that already has a confirmed span at that time is never selected.
    """
    overlap_by_index = {}
    for index, screen in enumerate(screens):
        concurrent_spans = [
            other for other in screen.spans if other.start < span.end and other.end > span.start
        ]
        if not any(other.confirmed for other in concurrent_spans):
            screen_placement = find_nearest_placement(
                Screen(tuple(concurrent_spans)), _get_midpoint(span), frame_size
            )
            overlap_by_index[index] = _compute_overlap(placement, screen_placement)
    if max(overlap_by_index.values(), default=0.0) > SAME_SCREEN_OVERLAP_FRACTION:
        return max(overlap_by_index, key=overlap_by_index.__getitem__)
    return default_index if default_index in overlap_by_index else None


def _compute_overlap(first: Placement | None, second: Placement | None) -> float:
    """Return the fraction of the smaller placement that lies within the larger, or 0 if either is None."""
    return compute_overlap_fraction(first.corners, second.corners) if first and second else 0.0


def _get_midpoint(span: Span) -> float:
    return (span.start + span.end) / 2


def _renumber_deck(slide: Slide, old_plan: Plan, new_plan: Plan) -> Slide | None:
    """Return `slide` with the number that its deck has in `new_plan`, or None if that plan lacks the deck."""
    fingerprint = old_plan.decks[slide.deck - 1].fingerprint
    new_fingerprints = [deck.fingerprint for deck in new_plan.decks]
    if fingerprint not in new_fingerprints:
        return None
    return replace(slide, deck=new_fingerprints.index(fingerprint) + 1)
