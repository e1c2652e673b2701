"""Edit commands. `apply` returns the edited plan, or raises `InputError` if the edit is not possible.

The client sends a command as JSON, with the class name under "type": class and field names are the wire
format, so rename them together with `static/`. Times are in seconds.

An edited span becomes `confirmed`, so that a new analysis keeps it. Its confidence becomes 1 only if the user
has judged what it shows: new corners or a new duration say nothing about its page.
"""

from collections.abc import Iterable
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import replace

from compositor.core.errors import InputError
from compositor.core.text import collapse_whitespace
from compositor.core.time_range import TimeRange
from compositor.deck.collection import DeckCollection
from compositor.deck.shown_slides import ShownSlides, transfer_crop
from compositor.imaging.geometry import Placement, Size, is_convex, is_placement_in_frame
from compositor.jobs.corrections import find_nearest_placement
from compositor.plan.model import MAX_LENS_DISTORTION, Chapter, Plan, Position, Screen, Slide, Span
from compositor.plan.span_operations import fill_gaps, overwrite_spans
from compositor.review.position_edits import correct_position, extend_position, find_spans_sharing_position

TimeSeconds = Annotated[float, Meta(ge=0, le=1e7)]
PixelCoordinate = Annotated[float, Meta(ge=-1e5, le=1e5)]  # Far beyond any frame, and exact in float32.
FramePoint = tuple[PixelCoordinate, PixelCoordinate]

PASS_THROUGH_REASON = "left as filmed by choice"
UNASSIGNED_REASON = "no page has been chosen"
MAX_EDITED_TITLE_CHARACTERS = 1000


class ScreenOutline(Struct, frozen=True):
    """A screen's corners in frame pixels, clockwise from the top left, and its radial lens distortion."""

    corners: tuple[FramePoint, FramePoint, FramePoint, FramePoint]
    lens: Annotated[float, Meta(ge=-MAX_LENS_DISTORTION, le=MAX_LENS_DISTORTION)] = 0.0

    @classmethod
    def from_placement(cls, placement: Placement) -> ScreenOutline:
        """Convert `placement`, with the same rounding as a plan's positions."""
        position = Position.from_placement(placement)
        return cls(position.corners, position.lens)

    def to_placement(self, frame_size: Size) -> Placement:
        """Convert to a placement. Raise `InputError` if it is not convex or is mostly outside the frame."""
        placement = Placement(np.array(self.corners, float), frame_size, self.lens)
        if not is_convex(placement.corners):
            raise InputError(
                f"the corners cross at {self._format_corners()}: keep them clockwise from the top left"
            )
        if not is_placement_in_frame(placement):
            raise InputError(
                f"the corners {self._format_corners()} leave too little of the page in the frame: "
                "move them apart, or into the frame"
            )
        return placement

    def _format_corners(self) -> str:
        return ", ".join(f"({x:.0f}, {y:.0f})" for x, y in self.corners)


class SpanReference(Struct, frozen=True, tag=True):
    """The span that contains `time`, in the row of `list_screen_rows` whose index is `screen`.

    An index equal to the plan's screen count refers to a new screen.
    """

    screen: Annotated[int, Meta(ge=0)]
    time: TimeSeconds

    def locate_span(self, plan: Plan) -> tuple[Screen, int]:
        """Return the screen's row, which has no gaps, and the index of the span in it."""
        rows = list_screen_rows(plan)
        if self.screen >= len(rows) or (span_index := rows[self.screen].find_span_index(self.time)) is None:
            raise InputError(
                f"the plan has no span on screen {self.screen + 1} at {self.time:g} s: reload the page"
            )
        return rows[self.screen], span_index

    def get_span(self, plan: Plan) -> Span:
        """Return the referenced span."""
        row, span_index = self.locate_span(plan)
        return row.spans[span_index]

    def find_placement(self, plan: Plan) -> Placement | None:
        """Return the screen's placement at or nearest to `time`, or None if no span has a position."""
        row, _ = self.locate_span(plan)
        return find_nearest_placement(row, self.time, plan.video.size)

    def find_positioned_slide(self, plan: Plan) -> Slide | None:
        """Return the slide whose crop the span's corners refer to, or None if the screen never shows one.

        It is the visible slide nearest to `time`, preferring spans with the same position as this one.
        """
        row, span_index = self.locate_span(plan)
        position = row.spans[span_index].position
        nearest_span = min(
            (span for span in row.spans if span.visible_slide),
            key=lambda span: (
                span.position != position,
                max(span.start - self.time, self.time - span.end),
                -span.end,
            ),
            default=None,
        )
        return nearest_span.slide if nearest_span else None

    def _write_spans(self, plan: Plan, spans: Iterable[Span]) -> Plan:
        """Return `plan` with `spans` replacing whatever the screen has in their time ranges."""
        row, _ = self.locate_span(plan)
        screen = overwrite_spans(row, spans)
        return replace(plan, screens=(*plan.screens[: self.screen], screen, *plan.screens[self.screen + 1 :]))


class SetPage(SpanReference, frozen=True):
    """Assign `slide` to the span. An inferred span stays inferred; any other inserts the slide."""

    slide: Slide

    def crop_slide(self, plan: Plan, decks: DeckCollection) -> SetPage:
        """Return this edit with `slide` cropped as the screen shows the deck's pages, without their notes.

        Raise `InputError` if `ShownSlides.crop_slide` finds that the page may contain only notes.
        """
        if not decks.has_page(self.slide):
            return self
        positioned_slide = (
            None if self.get_span(plan).state == "inferred" else self.find_positioned_slide(plan)
        )
        if positioned_slide and positioned_slide.deck == self.slide.deck:
            return replace(self, slide=transfer_crop(positioned_slide, self.slide, decks))
        if (slide := ShownSlides(plan.screens, decks).crop_slide(self.slide)) is None:
            raise InputError(
                f"page {self.slide.page} has text across the border of the deck's slides, and may contain "
                "the speaker's notes: export the slides without notes"
            )
        return replace(self, slide=slide)

    def apply(self, plan: Plan) -> Plan:
        span = self.get_span(plan)
        if span.state == "inferred":
            return self._write_spans(
                plan, [_approve_span(replace(span, slide=self.slide, heading_spoken=False))]
            )
        if (placement := self.find_placement(plan)) is None:
            raise InputError(f"screen {self.screen + 1} has no corners yet: click inside it first")
        position = span.position or Position.from_placement(placement)
        slide_span = Span(span.start, span.end, "slide", self.slide, position, confirmed=True)
        return self._write_spans(plan, [slide_span])


class SetPassThrough(SpanReference, frozen=True):
    """Insert no page in the span. It keeps its position, for a later `SetPage`."""

    def apply(self, plan: Plan) -> Plan:
        span = self.get_span(plan)
        pass_through_span = Span(
            span.start, span.end, "occluded", position=span.position, reason=PASS_THROUGH_REASON
        )
        return self._write_spans(plan, [_approve_span(pass_through_span)])


class ConfirmSpan(SpanReference, frozen=True):
    """Approve the span as it is."""

    def apply(self, plan: Plan) -> Plan:
        return self._write_spans(plan, [_approve_span(self.get_span(plan))])


class SplitSpan(SpanReference, frozen=True):
    """Split the span in two at `time`."""

    def apply(self, plan: Plan) -> Plan:
        span = self.get_span(plan)
        if span.state == "fade":
            raise InputError(f"the fade at {self.time:g} s cannot be split: move its ends, or give it a page")
        if self.time == span.start:
            raise InputError(f"a span already starts at {self.time:g} s: go to another frame")
        return self._write_spans(plan, [replace(span, start=self.time)])


class MoveBoundary(SpanReference, frozen=True):
    """Move the span's start to `new_time`, which is clamped to the two spans that meet there.

    A span whose duration becomes zero is removed.
    """

    new_time: TimeSeconds

    def apply(self, plan: Plan) -> Plan:
        row, span_index = self.locate_span(plan)
        if span_index == 0:
            raise InputError(
                f"the first span of screen {self.screen + 1} has no boundary before it: split it instead"
            )
        previous_span, span = row.spans[span_index - 1 : span_index + 1]
        new_time = min(max(self.new_time, previous_span.start), span.end)
        if new_time == span.start:
            return plan
        if new_time < span.start:
            extended_span = _extend_span(span, TimeRange(new_time, span.end), previous_span, plan.video.size)
        else:
            extended_span = _extend_span(
                previous_span, TimeRange(previous_span.start, new_time), span, plan.video.size
            )
        edited_plan = self._write_spans(plan, [extended_span])
        if new_time == span.end or any(chapter.start == new_time for chapter in plan.chapters):
            return edited_plan
        return _move_chapter_corrections(edited_plan, span.start, new_time)


class MoveCorners(SpanReference, frozen=True):
    """Set the span's corners at `time` to `outline`.

    With `include_shared`, apply the same correction to all spans that share its position or its camera move.
    """

    outline: ScreenOutline
    include_shared: bool = False

    def apply(self, plan: Plan) -> Plan:
        row, span_index = self.locate_span(plan)
        span = row.spans[span_index]
        new_placement = self.outline.to_placement(plan.video.size)
        if span.position is None:
            return self._write_spans(plan, [_add_position(span, Position.from_placement(new_placement))])
        old_placement = span.position.get_placement(plan.video.size, self.time)
        span_indices = find_spans_sharing_position(row, span_index) if self.include_shared else [span_index]
        corrected_spans = [
            replace(
                selected_span,
                position=correct_position(selected_span.position, old_placement, new_placement),
                comparison=None,
                # Corners without a page are only a hint, which must not stop an analysis from finding pages.
                confirmed=selected_span.confirmed or selected_span.state != "occluded",
            )
            for selected_span in (row.spans[index] for index in span_indices)
            if selected_span.position
        ]
        return self._write_spans(plan, corrected_spans)


class RenameChapter(Struct, frozen=True, tag=True):
    """Set the title of the chapter that starts at `start`."""

    start: TimeSeconds
    title: Annotated[str, Meta(max_length=MAX_EDITED_TITLE_CHARACTERS)]

    def apply(self, plan: Plan) -> Plan:
        if not (title := collapse_whitespace(self.title)):
            raise InputError(f"the chapter at {self.start:g} s needs a title: type one, or merge the chapter")
        return _replace_chapter(plan, self.start, [Chapter(self.start, title, confirmed=True)])


class MergeChapter(Struct, frozen=True, tag=True):
    """Merge the chapter that starts at `start` into the previous chapter."""

    start: TimeSeconds

    def apply(self, plan: Plan) -> Plan:
        if self.start == 0:
            raise InputError("the first chapter has no previous chapter: merge the second into it")
        merged_times = tuple(sorted({*plan.merged, self.start}))
        return replace(_replace_chapter(plan, self.start, []), merged=merged_times)


class RestoreChapter(Struct, frozen=True, tag=True):
    """Remove the merge at `start`. The chapter returns when `PlanDocument` rebuilds the chapters."""

    start: TimeSeconds

    def apply(self, plan: Plan) -> Plan:
        return replace(plan, merged=tuple(time for time in plan.merged if time != self.start))


Edit = (
    SetPage
    | SetPassThrough
    | ConfirmSpan
    | SplitSpan
    | MoveBoundary
    | MoveCorners
    | RenameChapter
    | MergeChapter
    | RestoreChapter
)


def list_screen_rows(plan: Plan) -> list[Screen]:
    """Return the timeline's rows: each screen of `plan`, and then an empty one for adding a screen.

    Gaps are filled with pass-through spans, so that every analyzed time has a span to edit.
    """
    screens = (*plan.screens, Screen(()))
    return [fill_gaps(screen, plan.video.bounded_range, UNASSIGNED_REASON) for screen in screens]


def _approve_span(span: Span) -> Span:
    """Return `span` confirmed with full confidence."""
    return replace(span, confirmed=True, confidence=1.0)


def _extend_span(span: Span, time_range: TimeRange, adjacent_span: Span, frame_size: Size) -> Span:
    """Return `span` confirmed and extended to `time_range`, which overlaps `adjacent_span`.

    Its `comparison` is cleared, so that it is measured again.
    """
    position = extend_position(span, time_range, adjacent_span, frame_size)
    return replace(
        span, start=time_range.start, end=time_range.end, position=position, comparison=None, confirmed=True
    )


def _add_position(span: Span, position: Position) -> Span:
    """Return `span`, which has no position, at `position`. An inferred span then inserts its slide.

    Raise `InputError` if `span` is a fade.
    """
    if span.state == "fade":
        raise InputError(
            f"the fade at {span.start:g} s uses the corners of the adjacent spans: move those instead"
        )
    if span.state == "inferred":
        return Span(span.start, span.end, "slide", span.slide, position, span.confidence, confirmed=True)
    return replace(span, position=position, reason=span.reason if span.confirmed else UNASSIGNED_REASON)


def _move_chapter_corrections(plan: Plan, old_time: float, new_time: float) -> Plan:
    """Return `plan` with a confirmed chapter, or a merge, at `old_time` moved to `new_time`."""
    chapters = (
        replace(chapter, start=new_time) if chapter.start == old_time and chapter.confirmed else chapter
        for chapter in plan.chapters
    )
    return replace(
        plan,
        chapters=tuple(sorted(chapters, key=lambda chapter: chapter.start)),
        merged=tuple(new_time if time == old_time else time for time in plan.merged),
    )


def _replace_chapter(plan: Plan, start: float, replacements: Iterable[Chapter]) -> Plan:
    """Return `plan` with `replacements` in place of the chapter that starts at `start`."""
    chapter_starts = [chapter.start for chapter in plan.chapters]
    if start not in chapter_starts:
        raise InputError(f"no chapter starts at {start:g} s: reload the page")
    index = chapter_starts.index(start)
    return replace(plan, chapters=(*plan.chapters[:index], *replacements, *plan.chapters[index + 1 :]))
