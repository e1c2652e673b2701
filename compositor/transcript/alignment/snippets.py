"""Snippets: the time ranges of a transcript that are about one page, and their ranking by source."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from compositor.numeric.arrays import Indices, Vector
from compositor.transcript.cues import Cue


@dataclass(frozen=True)
class Snippet:
    """A time range that is about one page."""

    page: int  # The index among the aligned pages.
    start: float  # Seconds.
    end: float
    confidence: float  # From 0 to 1.
    score: float  # The total evidence, in units that depend on the alignment method.
    source: int = 0  # The index of the transcript, if there are several.


@dataclass(frozen=True)
class SourceRankingParameters:
    """The thresholds of `select_best_sources`."""

    min_score_ratio: float = 0.5  # Of a source's total score for a page, relative to the best source's.
    min_snippet_score: float = 1e-3  # Lower scores are raised to this, so that totals are positive.


DEFAULT_SOURCE_RANKING_PARAMETERS = SourceRankingParameters()


def find_label_runs(labels: Indices) -> Iterator[tuple[int, slice]]:
    """Yield the label and the slice of each run of equal `labels`."""
    start = 0
    for label, run in groupby(labels.tolist()):
        stop = start + len(list(run))
        yield label, slice(start, stop)
        start = stop


def build_snippets(
    cues: Sequence[Cue], labels: Indices, page_count: int, confidences: Vector, scores: Vector
) -> list[Snippet]:
    """Return a snippet for each run of `cues` with one page, with its mean confidence and total score.

    `labels`, `confidences` and `scores` have one element per cue. The label `page_count` means no page.
    """
    return [
        Snippet(
            page=page,
            start=cues[run][0].start,
            end=cues[run][-1].end,
            confidence=float(np.mean(confidences[run])),
            score=float(np.sum(scores[run])),
        )
        for page, run in find_label_runs(labels)
        if page < page_count and cues[run][-1].end > cues[run][0].start
    ]


def select_best_sources(
    snippets_by_source: Sequence[Sequence[Snippet]],
    parameters: SourceRankingParameters = DEFAULT_SOURCE_RANKING_PARAMETERS,
) -> list[Snippet]:
    """Merge the snippets of several transcripts, keeping for each page only the sources that match it well.

    A source's total for a page is the sum of confidence times score, and must reach `min_score_ratio` of the
    best total. The result has `source` set, and is sorted by page, then by descending total, then by time.
    """
    snippets = [
        replace(snippet, source=source)
        for source, source_snippets in enumerate(snippets_by_source)
        for snippet in source_snippets
    ]
    totals_by_page: dict[int, Vector] = defaultdict(lambda: np.zeros(len(snippets_by_source)))
    for snippet in snippets:
        score = max(snippet.score, parameters.min_snippet_score)
        totals_by_page[snippet.page][snippet.source] += snippet.confidence * score

    def get_source_total(snippet: Snippet) -> float:
        return totals_by_page[snippet.page][snippet.source]

    selected_snippets = [
        snippet
        for snippet in snippets
        if get_source_total(snippet) >= parameters.min_score_ratio * totals_by_page[snippet.page].max()
    ]
    return sorted(
        selected_snippets,
        key=lambda snippet: (snippet.page, -get_source_total(snippet), snippet.source, snippet.start),
    )
