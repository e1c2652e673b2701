"""Issues: time ranges that the user should review, as found by decoding, analysis and rendering."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from typing import Self

CONTIGUOUS_GAP_SECONDS = 1e-6  # The rounding error between one frame's end and the next one's start.
RECORDING_SCREEN_NUMBER = 0  # The `screen` of an issue that concerns the recording and not one screen.


class IssueKind(StrEnum):
    """The cause of an issue. Code branches on this, never on the text of the reason."""

    DAMAGED = auto()  # The recording has corrupt or missing frames.
    TRUNCATED = auto()  # The recording ends before its stated duration.
    OTHER_CONTENT = auto()  # Rendering rejected the planned page because the screen shows something else.
    COVERED = auto()  # Rendering rejected the planned page because the screen is covered.
    OUT_OF_FRAME = auto()  # Rendering rejected the planned page because it is outside the frame.
    MOSTLY_CAMERA = auto()  # The page is inserted, but much of the screen keeps the camera's pixels.
    PLANNED = auto()  # The issue is derived from a span of the plan.


REJECTION_KINDS = frozenset({IssueKind.OTHER_CONTENT, IssueKind.COVERED, IssueKind.OUT_OF_FRAME})
REASON_BY_KIND = {
    IssueKind.DAMAGED: "the recording is damaged here",
    IssueKind.TRUNCATED: "the recording is cut off here",
    IssueKind.OTHER_CONTENT: "left as filmed: the screen does not look like the planned page",
    IssueKind.COVERED: "left as filmed: the whole screen is covered, or shows something else",
    IssueKind.OUT_OF_FRAME: "left as filmed: too little of the screen is in the frame",
    IssueKind.MOSTLY_CAMERA: "much of the page is covered, or differs from the deck, and stays as filmed",
}


@dataclass(frozen=True)
class Issue:
    """A time range that needs review. Batch records and summaries store these fields by name.

    Summaries omit `kind`. Older batch records lack it too, so do not rely on it in an issue loaded from one.
    """

    screen: int  # Numbered from 1, or `RECORDING_SCREEN_NUMBER`.
    start: float  # Seconds.
    end: float
    reason: str  # For display only.
    kind: IssueKind = IssueKind.PLANNED

    @classmethod
    def from_kind(cls, screen: int, start: float, end: float, kind: IssueKind) -> Self:
        """Create an issue with the standard reason of `kind`."""
        return cls(screen, start, end, REASON_BY_KIND[kind], kind)


def add_issue(issues: list[Issue], issue: Issue, max_gap_seconds: float = CONTIGUOUS_GAP_SECONDS) -> None:
    """Append `issue` to `issues`, or extend the last issue of the same screen by it.

    That one is extended if it has the same `reason`, and ends less than `max_gap_seconds` before `issue`
    starts. The issues of one screen must be added in order of start time.
    """
    same_screen_indices = (
        index for index in reversed(range(len(issues))) if issues[index].screen == issue.screen
    )
    if (last_index := next(same_screen_indices, None)) is not None:
        last_issue = issues[last_index]
        if last_issue.reason == issue.reason and issue.start - last_issue.end < max_gap_seconds:
            issues[last_index] = replace(last_issue, end=max(last_issue.end, issue.end))
            return
    issues.append(issue)


def add_decode_error(issues: list[Issue], start: float, end: float, kind: IssueKind | None) -> None:
    """Append or merge into `issues` the decode error of the frame from `start` to `end` seconds.

    `kind` is None for an intact frame, which adds nothing.
    """
    if kind:
        add_issue(issues, Issue.from_kind(RECORDING_SCREEN_NUMBER, start, end, kind))


def select_rejections(issues: Iterable[Issue]) -> list[Issue]:
    """Return the issues during which rendering did not insert the planned page."""
    return [issue for issue in issues if issue.kind in REJECTION_KINDS]
