"""The checksums in a plan file, which identify the edits that were made to it in another program."""

import hashlib
from enum import StrEnum, auto

import msgspec
from msgspec.structs import replace

from compositor.plan.model import Chapter, Plan, Screen, Span
from compositor.plan.span_operations import fill_gaps

CHECKSUM_HEX_DIGITS = 10
DELETED_SPAN_REASON = "the span was deleted from the plan"


class Writer(StrEnum):
    """The part of this program that wrote a plan file."""

    ANALYSIS = auto()
    REVIEW = auto()


class Provenance(msgspec.Struct, frozen=True):
    """The content of a plan file at the time when this program wrote it. Field names are JSON keys."""

    writer: Writer
    file_checksum: str  # Of the file's bytes, with this value empty.
    screen_count: int
    span_checksums: str  # Separated by spaces, so that they take one line.
    chapter_checksums: str
    chapter_starts: tuple[float, ...]

    @classmethod
    def from_plan(cls, plan: Plan, writer: Writer) -> Provenance:
        """Compute the span and chapter checksums of `plan`. `file_checksum` is left empty."""
        return cls(
            writer,
            file_checksum="",
            screen_count=len(plan.screens),
            span_checksums=" ".join(
                _compute_item_checksum(span) for screen in plan.screens for span in screen.spans
            ),
            chapter_checksums=" ".join(map(_compute_item_checksum, plan.chapters)),
            chapter_starts=tuple(chapter.start for chapter in plan.chapters),
        )


def compute_checksum(content: bytes) -> str:
    """Return a short hexadecimal digest of `content`."""
    return hashlib.sha256(content).hexdigest()[:CHECKSUM_HEX_DIGITS]


def confirm_manual_edits(plan: Plan, provenance: Provenance) -> Plan:
    """Return `plan` with the edits made since `provenance` was recorded marked as the user's corrections.

    A changed or added span or chapter becomes `confirmed`, a deleted chapter is added to `merged`, and the
    time of a deleted span becomes a confirmed span without a page.
    """
    written_checksums = {*provenance.span_checksums.split(), *provenance.chapter_checksums.split()}

    def confirm_if_edited[Item: (Span, Chapter)](item: Item) -> Item:
        return item if _compute_item_checksum(item) in written_checksums else replace(item, confirmed=True)

    screens = plan.screens
    if Provenance.from_plan(plan, provenance.writer).span_checksums != provenance.span_checksums:
        filled_screens = (
            fill_gaps(screen, plan.video.bounded_range, DELETED_SPAN_REASON) for screen in screens
        )
        screens = tuple(Screen(tuple(map(confirm_if_edited, screen.spans))) for screen in filled_screens)
    deleted_starts = set(provenance.chapter_starts) - {0, *(chapter.start for chapter in plan.chapters)}
    return replace(
        plan,
        screens=screens,
        chapters=tuple(map(confirm_if_edited, plan.chapters)),
        merged=tuple(sorted({*plan.merged, *deleted_starts})),
    )


def _compute_item_checksum(item: Span | Chapter) -> str:
    """Return a checksum of `item` that ignores number formatting and the field `confirmed`.

    Otherwise removing `confirmed` would count as an edit, which would set it again.
    """
    normalized_item = msgspec.convert(msgspec.to_builtins(replace(item, confirmed=False)), type(item))
    return compute_checksum(msgspec.json.encode(normalized_item))
