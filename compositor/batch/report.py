"""The summary of a batch, as a text table and as JSON."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from compositor.batch.outcome import Outcome
from compositor.core.text import escape_unprintable
from compositor.core.time_range import format_time
from compositor.plan.issues import RECORDING_SCREEN_NUMBER

JSON_FORMAT_VERSION = 1
TABLE_HEADER = ("Status", "Confidence", "Enhanced", "Doubts", "Output", "Deck")
EMPTY_CELL = "-"


def sort_worst_first(outcomes: Sequence[Outcome]) -> tuple[Outcome, ...]:
    """Return `outcomes` with the failures first, then by increasing confidence, then by output path."""

    def get_sort_key(outcome: Outcome) -> tuple[bool, float, Path]:
        confidence = outcome.findings.confidence if outcome.findings else -1
        return outcome.status != "failed", confidence, outcome.output

    return tuple(sorted(outcomes, key=get_sort_key))


def format_json(outcomes: Sequence[Outcome]) -> str:
    """Return the JSON summary, in which each job's findings are merged with its other fields."""
    entries = []
    for outcome in outcomes:
        fields = asdict(outcome)
        findings = fields.pop("findings") or {"confidence": None}
        for issue_fields in findings.get("doubts", ()):
            del issue_fields["kind"]  # It is internal, and older build records do not store it.
        entries.append(fields | findings)
    return json.dumps({"version": JSON_FORMAT_VERSION, "jobs": entries}, indent=2, default=str) + "\n"


def format_table(outcomes: Sequence[Outcome], is_detailed: bool) -> str:
    """Return a table with a row for each job, its messages below it, and a last line of totals.

    Decode errors are always listed. `is_detailed` adds all other time ranges that need review, and the
    causes of failures, which the command prints as they occur.
    """
    rows = [TABLE_HEADER, *map(_format_cells, outcomes)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    header_line, *row_lines = ("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)
    lines = [header_line]
    for row_line, outcome in zip(row_lines, outcomes, strict=True):
        lines.append(row_line)
        lines += (f"    {escape_unprintable(text)}" for text in _list_messages(outcome, is_detailed))
    status_counts = Counter(outcome.status for outcome in outcomes)
    lines.append(", ".join(f"{count} {status}" for status, count in sorted(status_counts.items())))
    return "\n".join(lines)


def _format_cells(outcome: Outcome) -> tuple[str, ...]:
    """Return the cells for the columns of `TABLE_HEADER`."""
    figures = (EMPTY_CELL, EMPTY_CELL, EMPTY_CELL)
    if findings := outcome.findings:
        figures = (f"{findings.confidence:.2f}", f"{findings.enhanced_share:.0%}", str(len(findings.doubts)))
    deck_names = ", ".join(path.name for path in outcome.decks) or EMPTY_CELL
    return outcome.status, *figures, escape_unprintable(str(outcome.output)), escape_unprintable(deck_names)


def _list_messages(outcome: Outcome, is_detailed: bool) -> list[str]:
    """Return the message, notes and issues of `outcome`. `is_detailed` is as in `format_table`."""
    messages = [outcome.message] if is_detailed or outcome.status != "failed" else []
    if outcome.findings:
        messages += outcome.findings.notes
        messages += (
            f"{format_time(issue.start)} to {format_time(issue.end)}  {issue.reason}"
            for issue in outcome.findings.doubts
            if is_detailed or issue.screen == RECORDING_SCREEN_NUMBER
        )
    return [message for message in messages if message]
