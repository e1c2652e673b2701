"""The results of the `match` command as CSV and JSON. The field names are the keys of the JSON file."""

import csv
from collections.abc import Sequence
from pathlib import Path

import msgspec

CSV_COLUMNS = ("page", "start", "end", "confidence", "source", "part", "title")
SPREADSHEET_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


class MatchedSnippet(msgspec.Struct, frozen=True):
    """A time range, in seconds, in which the talk in the file `source` is about a page."""

    source: str
    start: float
    end: float
    confidence: float


class PageMatch(msgspec.Struct, frozen=True):
    """One slide of the deck and its snippets."""

    page: int
    part: int  # The slide's number on a handout page, from 1. It is 0 if the page has only one slide.
    title: str
    snippets: tuple[MatchedSnippet, ...]


def write_match_json(path: Path, pages: Sequence[PageMatch]) -> None:
    """Write `pages` as indented JSON, including those without snippets."""
    path.write_bytes(msgspec.json.format(msgspec.json.encode({"pages": pages}), indent=2) + b"\n")


def write_match_csv(path: Path, pages: Sequence[PageMatch]) -> None:
    """Write one CSV row per snippet of `pages`."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(CSV_COLUMNS)
        writer.writerows(
            [
                page.page,
                snippet.start,
                snippet.end,
                snippet.confidence,
                _escape_formula(snippet.source),
                page.part or "",
                _escape_formula(page.title),
            ]
            for page in pages
            for snippet in page.snippets
        )


def _escape_formula(text: str) -> str:
    """Prefix `text` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    return "'" + text if text.startswith(SPREADSHEET_FORMULA_PREFIXES) else text
