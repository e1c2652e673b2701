"""The plan's data model: everything that analysis passes to later stages. docs/plan.md describes each field.

Field names are the JSON keys of the file format, so they cannot be renamed. Times are seconds from the start
of the recording, and spans are half-open. Screens, decks and pages are numbered from 1.

A screen is a projection screen or monitor in the room, and a deck is one slide presentation. Page coordinates
run from (0, 0) at a slide's top left to (1, 1) at its bottom right. Sizes are (width, height) in pixels.
"""

from bisect import bisect_right
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import numpy as np
from msgspec import Meta, Struct

from compositor.core.time_range import FULL_RANGE, TimeRange
from compositor.imaging.geometry import Placement, Point, Size, compute_cell_centers, is_convex
from compositor.numeric.arrays import Matrix, Vector

Ordinal = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(ge=0)]
Crop = tuple[float, float, float, float]  # Left, top, right and bottom, in page coordinates.
Rectangle = tuple[int, int, int, int]  # Left, top, right and bottom, in frame pixels.
SpanState = Literal["slide", "fade", "differs", "occluded", "inferred"]
ElementState = Literal["shown", "hidden", "changed", "added"]

FULL_PAGE: Crop = (0.0, 0.0, 1.0, 1.0)
MIN_CROP_FRACTION = 0.05
MAX_LENS_DISTORTION = 0.3  # Beyond this, a one-term lens model is not invertible in the frame's corners.
CORNER_DECIMALS = 2
LENS_DECIMALS = 5
PATH_KEYFRAME_LENGTH = 9  # A time, and the x and y offsets of four corners.
WIPE_GRID_CELLS = 128
FLAT_FIELD_SIZE = (40, 30)  # Columns and rows.
FLAT_FIELD_UNIT = 100
OFFSCREEN_REASON = "no page of the decks is in the picture"

_PathKeyframe = Annotated[
    tuple[float, ...], Meta(min_length=PATH_KEYFRAME_LENGTH, max_length=PATH_KEYFRAME_LENGTH)
]
_PageOffset = Annotated[float, Meta(ge=-1, le=1)]


class PlanStruct(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The base of the plan's records: immutable, saved without defaults, and rejecting unknown keys."""


class VideoFile(PlanStruct, frozen=True):
    """The recording that was analyzed."""

    path: Path
    fingerprint: str
    size: Size
    duration: Seconds
    continued_in: tuple[Path, ...] = ()  # The remaining files of a split recording.
    analysed: tuple[Seconds, Seconds] | None = None  # None if the entire recording was analyzed.
    active_area: Rectangle | None = None  # The frame without its black borders, if it has any.

    @property
    def analyzed_range(self) -> TimeRange:
        """The time range that the plan covers. Its end is infinite if it reaches the end of the recording."""
        start, end = self.analysed or FULL_RANGE
        return TimeRange(start, end if end < self.duration else FULL_RANGE.end)

    @property
    def bounded_range(self) -> TimeRange:
        """`analyzed_range` with its end limited to `duration`."""
        return TimeRange(self.analyzed_range.start, min(self.analyzed_range.end, self.duration))


class DeckFile(PlanStruct, frozen=True):
    """A deck that was analyzed."""

    path: Path
    fingerprint: str
    pages: Ordinal  # The page count.


class Slide(PlanStruct, frozen=True):
    """One page of one deck or, if `part` is not 0, the slide with that number within `crop` on the page."""

    deck: Ordinal
    page: Ordinal
    part: Annotated[int, Meta(ge=0)] = 0
    crop: Crop = FULL_PAGE
    # The PDF annotations to draw, numbered on their page. None fills those that conceal content.
    annotations: tuple[Ordinal, ...] | None = None
    filled_annotations: tuple[Ordinal, ...] = ()  # Those of `annotations` that are drawn as a flat fill.

    def __post_init__(self) -> None:
        left, top, right, bottom = self.crop
        if not (
            0 <= left <= right - MIN_CROP_FRACTION <= 1 - MIN_CROP_FRACTION
            and 0 <= top <= bottom - MIN_CROP_FRACTION <= 1 - MIN_CROP_FRACTION
        ):
            raise ValueError(
                "crop must be left, top, right and bottom from 0 to 1, with a width and height of at least "
                f"{MIN_CROP_FRACTION}, got {self.crop}"
            )


class Position(PlanStruct, frozen=True):
    """A page's position in the frame over time.

    `corners` are the top left, top right, bottom right and bottom left (x, y) in frame pixels, after the
    radial distortion whose coefficient k1 is `lens`.

    For a moving camera, each keyframe of `path` is a time followed by the 8 offsets to add to `corners` at
    that time, with linear interpolation between keyframes. `shutter` is the exposure time in seconds.
    """

    corners: tuple[Point, Point, Point, Point]
    lens: Annotated[float, Meta(ge=-MAX_LENS_DISTORTION, le=MAX_LENS_DISTORTION)] = 0.0
    path: tuple[_PathKeyframe, ...] = ()
    shutter: Annotated[float, Meta(ge=0, le=1)] = 0.0

    def __post_init__(self) -> None:
        keyframes = np.array(self.path or [(0.0,) * PATH_KEYFRAME_LENGTH])
        if not is_convex(keyframes[:, 1:].reshape(-1, 4, 2) + self.corners):
            raise ValueError(
                "corners must be convex and in the order top left, top right, bottom right, bottom left, "
                f"got {self.corners}" + (" plus the offsets in path" if self.path else "")
            )
        if (is_unordered := np.diff(keyframes[:, 0]) <= 0).any():
            index = is_unordered.argmax()
            raise ValueError(
                f"the keyframes of path must be in order of time, got {keyframes[index + 1, 0]:g} s "
                f"after {keyframes[index, 0]:g} s"
            )

    @classmethod
    def from_placement(cls, placement: Placement) -> Position:
        """Create a static position from `placement`, rounded to the precision of the plan file."""
        corners = placement.corners.round(CORNER_DECIMALS).tolist()
        top_left, top_right, bottom_right, bottom_left = ((x, y) for x, y in corners)
        lens = round(placement.lens, LENS_DECIMALS) + 0.0  # The addition turns -0.0 into 0.0.
        return cls((top_left, top_right, bottom_right, bottom_left), lens)

    def get_placement(self, frame_size: Size, time: float = 0.0) -> Placement:
        """Return the page's corners and lens model at `time` in seconds, in a frame of `frame_size`.

        Before and after `path`, its nearest keyframe applies.
        """
        corners = np.array(self.corners)
        if self.path:
            index = bisect_right(self.path, time, key=lambda keyframe: keyframe[0])
            previous, following = np.array(
                [self.path[max(0, index - 1)], self.path[min(index, len(self.path) - 1)]]
            )
            interval_seconds = following[0] - previous[0]
            weight = (time - previous[0]) / interval_seconds if interval_seconds > 0 else 0.0
            corners = corners + (previous + weight * (following - previous))[1:].reshape(4, 2)
        return Placement(corners, frame_size, self.lens)

    def get_motion_blur(self, frame_size: Size, time: float) -> Vector:
        """Return the page's (x, y) displacement in pixels during the exposure of the frame at `time`."""
        if not (self.shutter and len(self.path) > 1):
            return np.zeros(2)
        # The exposure is centered on `time`, and shifted where necessary to lie within the path.
        exposure_start = max(self.path[0][0], min(time - self.shutter / 2, self.path[-1][0] - self.shutter))
        end_placement = self.get_placement(frame_size, exposure_start + self.shutter)
        return end_placement.get_displacement_from(self.get_placement(frame_size, exposure_start))


class Wipe(PlanStruct, frozen=True):
    """A fade whose edge crosses the page from `begin` to `end`, in page coordinates.

    `softness` is the fraction of the span's duration that each point takes to change.
    """

    begin: Point
    end: Point
    softness: Annotated[float, Meta(gt=0, le=1)]

    def __post_init__(self) -> None:
        if self.begin == self.end:
            raise ValueError(f"a wipe's begin and end must differ, got {self.begin} for both")


class Element(PlanStruct, frozen=True):
    """The state of a word or drawing within `box`, from `start` to `end`, which default to the span's.

    The state "added" is content that only the screen has, such as a pen annotation.
    """

    state: ElementState
    box: Crop
    start: Seconds | None = None
    end: Seconds | None = None
    # The offset from the page's text to the screen's around a changed word, in page coordinates.
    shift: tuple[_PageOffset, _PageOffset] = (0.0, 0.0)

    def __post_init__(self) -> None:
        left, top, right, bottom = self.box
        if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
            raise ValueError(
                f"an element's box must be left, top, right and bottom from 0 to 1, got {self.box}"
            )

    def is_active(self, time: float) -> bool:
        """Return whether the state applies at `time`, which lies within the element's span."""
        return (self.start is None or self.start <= time) and (self.end is None or time < self.end)


class Comparison(PlanStruct, frozen=True):
    """The differences between the screen and `slide`. Content that `elements` does not list is shown."""

    slide: Slide
    elements: tuple[Element, ...] = ()


class Span(PlanStruct, frozen=True):
    """The content of one screen during a time range. `state` selects one of five variants:

    - "slide": the screen shows `slide` at `position`, and the page is inserted.
    - "fade": the previous span's page dissolves or, with `wipe`, wipes into the next span's.
    - "differs": the screen shows `slide` at `position`, but the page would not fit it.
    - "occluded": no known slide is visible.
    - "inferred": the screen is out of shot, and the transcript is about `slide`.

    In the last three, the camera's pixels pass through, and `reason` says why. A `confirmed` span was set or
    approved by the user. `heading_spoken` says that the transcript has the heading of an inferred slide.
    """

    start: Seconds
    end: Seconds
    state: SpanState
    slide: Slide | None = None
    position: Position | None = None
    confidence: Annotated[float, Meta(ge=0, le=1)] = 1.0
    reason: str = ""
    wipe: Wipe | None = None
    confirmed: bool = False
    comparison: Comparison | None = None
    heading_spoken: bool = False

    def __post_init__(self) -> None:
        if self.end <= self.start:
            raise ValueError(f"a span's end ({self.end:g} s) must be after its start ({self.start:g} s)")
        if self.state in ("slide", "differs") and not (self.slide and self.position):
            raise ValueError(f"a span in state '{self.state}' needs a slide and a position")
        if self.state == "inferred" and not self.slide:
            raise ValueError("a span in state 'inferred' needs a slide")

    @property
    def visible_slide(self) -> Slide | None:
        """The slide that the audience saw, whether or not its page is inserted."""
        return self.slide if self.state in ("slide", "differs") else None

    @property
    def identified_slide(self) -> Slide | None:
        """The slide that was visible or is inferred from the transcript."""
        return self.slide if self.state == "inferred" else self.visible_slide

    @property
    def elements(self) -> tuple[Element, ...] | None:
        """The words and drawings in which the screen differs from `slide`, or None if not compared yet."""
        return self.comparison.elements if self.comparison and self.comparison.slide == self.slide else None

    @property
    def is_approved(self) -> bool:
        """Whether the user has approved the span's content, and not only moved its corners or boundaries.

        Any edit sets `confirmed`, so approval also needs a `confidence` of 1 or the state "inferred".
        """
        return self.confirmed and (self.confidence == 1 or self.state == "inferred")

    def get_inferred_slide(self, include_unconfirmed: bool) -> Slide | None:
        """Return the slide of an "inferred" span if it is confirmed or `include_unconfirmed` is true."""
        return self.slide if self.state == "inferred" and (self.confirmed or include_unconfirmed) else None

    def get_elapsed_fraction(self, time: float) -> float:
        """Return the position of `time` in the span: 0 at `start` and 1 at `end`."""
        return (time - self.start) / (self.end - self.start)

    def get_fade_weights(self, time: float) -> Matrix:
        """Return the weight of a fade's next slide at `time`, from 0 to 1, on a grid that covers the page.

        The grid is (1, 1) for a dissolve and (`WIPE_GRID_CELLS`, `WIPE_GRID_CELLS`) for a wipe.
        """
        elapsed_fraction = self.get_elapsed_fraction(time)
        if self.wipe is None:
            return np.full((1, 1), min(1.0, elapsed_fraction))
        direction = np.subtract(self.wipe.end, self.wipe.begin)
        offsets = compute_cell_centers((WIPE_GRID_CELLS, WIPE_GRID_CELLS)) - self.wipe.begin
        distances = offsets @ direction / (direction @ direction)  # 0 at `begin` and 1 at `end`.
        softness = self.wipe.softness
        return np.clip((elapsed_fraction - distances * (1 - softness)) / softness, 0, 1)


class LayerSpec(NamedTuple):
    """What a span inserts into the frame. The two slides differ only in a fade."""

    position: Position
    start_slide: Slide
    end_slide: Slide


class Screen(PlanStruct, frozen=True):
    """The timeline of one screen: sorted spans that do not overlap, possibly with gaps."""

    spans: tuple[Span, ...]

    def __post_init__(self) -> None:
        for previous, following in pairwise(self.spans):
            if following.start < previous.end:
                raise ValueError(
                    "a screen's spans must be in order and must not overlap, but one starts at "
                    f"{following.start:g} s and the previous one ends at {previous.end:g} s"
                )

    def find_span_index(self, time: float) -> int | None:
        """Return the index of the span that contains `time`, or None in a gap."""
        index = bisect_right(self.spans, time, key=lambda span: span.start) - 1
        return index if index >= 0 and time < self.spans[index].end else None

    def get_adjacent_spans(self, index: int) -> tuple[Span | None, Span | None]:
        """Return the spans before and after the one at `index`, with None at either end of the timeline."""
        previous = self.spans[index - 1] if index else None
        following = self.spans[index + 1] if index + 1 < len(self.spans) else None
        return previous, following

    def get_layer_spec(self, index: int) -> LayerSpec | None:
        """Return what the span at `index` inserts, or None if the camera's pixels pass through.

        A span in the state "slide" is inserted. So is a fade between two of those, if it has a position or
        they have the same one.
        """
        span = self.spans[index]
        first, last = self.get_adjacent_spans(index) if span.state == "fade" else (span, span)
        if not (first and last and first.state == last.state == "slide"):
            return None
        assert first.position and first.slide and last.slide
        position = span.position or (first.position if first.position == last.position else None)
        return LayerSpec(position, first.slide, last.slide) if position else None


class Chapter(PlanStruct, frozen=True):
    """A chapter, which lasts until the start of the next one."""

    start: Seconds
    title: Annotated[str, Meta(min_length=1)]
    confirmed: bool = False  # Whether the user set the title.


class Fixture(PlanStruct, frozen=True):
    """A static occluder: its polygon in page coordinates, and its mean 8-bit R'G'B' in the camera."""

    outline: Annotated[tuple[Point, ...], Meta(min_length=3)]
    color: tuple[int, int, int]


class Calibration(PlanStruct, frozen=True):
    """The properties of one screen that are common to all pages of one shot.

    `corners` is as in `Position`, or None for a moving camera. The flat fields are the screen's relative
    brightness under light and under dark pages: uint8 (rows, columns, 3) RGB gains, in which
    `FLAT_FIELD_UNIT` is a gain of 1, or empty if not measured. `blemishes` are in page coordinates.
    """

    screen: Ordinal
    corners: tuple[Point, Point, Point, Point] | None = None
    light_field: bytes = b""
    dark_field: bytes = b""
    fixtures: tuple[Fixture, ...] = ()
    blemishes: tuple[Crop, ...] = ()  # The bounding boxes of stains and scratches.

    def __post_init__(self) -> None:
        expected_bytes = 3 * FLAT_FIELD_SIZE[0] * FLAT_FIELD_SIZE[1]
        for name, flat_field in ("light_field", self.light_field), ("dark_field", self.dark_field):
            if len(flat_field) not in (0, expected_bytes):
                raise ValueError(f"{name} must have {expected_bytes} bytes, got {len(flat_field)}")


class Plan(PlanStruct, frozen=True):
    """The result of analysis, with the user's corrections: which slide each screen shows, when and where."""

    video: VideoFile
    decks: tuple[DeckFile, ...]
    screens: tuple[Screen, ...]
    chapters: tuple[Chapter, ...]
    merged: tuple[Seconds, ...] = ()  # The start times of chapters that the user merged into the previous.
    calibrations: tuple[Calibration, ...] = ()

    def __post_init__(self) -> None:
        for slide in {span.identified_slide for span in self._list_spans() if span.identified_slide}:
            if slide.deck > len(self.decks) or slide.page > self.decks[slide.deck - 1].pages:
                raise ValueError(f"there is no page {slide.page} in deck {slide.deck}")
        if self.chapters and self.chapters[0].start != 0:
            raise ValueError(f"the first chapter must start at 0, got {self.chapters[0].start:g} s")
        for start, end in pairwise([*(chapter.start for chapter in self.chapters), self.video.duration]):
            if end <= start:
                raise ValueError(
                    f"the chapter at {start:g} s must start before the next chapter and the end of the video"
                )

    @property
    def is_corrected(self) -> bool:
        """Whether the user has confirmed any span or chapter, or merged chapters."""
        return (
            bool(self.merged)
            or any(span.confirmed for span in self._list_spans())
            or any(chapter.confirmed for chapter in self.chapters)
        )

    @property
    def has_unconfirmed_inferences(self) -> bool:
        """Whether any span's slide is inferred from the transcript and not confirmed."""
        return any(span.state == "inferred" and not span.confirmed for span in self._list_spans())

    def get_visible_slides(self) -> set[Slide]:
        """Return the slides that any screen shows at any time."""
        return {span.visible_slide for span in self._list_spans() if span.visible_slide}

    def _list_spans(self) -> list[Span]:
        return [span for screen in self.screens for span in screen.spans]
