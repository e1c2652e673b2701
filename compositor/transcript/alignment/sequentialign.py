"""The Sequentialign method (Liu and Lauw, 2022).

docs/transcripts.md lists the choices that the paper leaves open.
A clip is what the paper calls a snippet: a fixed-length interval of the transcript.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from compositor.numeric.arrays import Indices, Matrix, Vector
from compositor.numeric.dtw import assign_rows_to_columns, compute_block_costs, find_warping_path
from compositor.transcript.alignment.language_model import PageLines, Vocabulary
from compositor.transcript.alignment.snippets import Snippet, build_snippets
from compositor.transcript.cues import Cue


@dataclass(frozen=True)
class SequentialignParameters:
    """The settings of the method, apart from the filter's percentile, which the user chooses."""

    clip_seconds: float = 30.0
    query_page_count: int = 3  # The paper's r.
    # The paper's q, relative to the number of clips that a query has if all pages have equal time.
    window_length_ratios: tuple[float, ...] = (0.5, 1.0, 2.0)


DEFAULT_SEQUENTIALIGN_PARAMETERS = SequentialignParameters()


class _BlockAssignment(NamedTuple):
    """A one-to-one assignment of blocks of pages to blocks of clips."""

    cost: float
    page_blocks: list[Indices]  # The page indices of each block, in the order of the clips.
    clip_boundaries: Indices  # (blocks + 1,) clip indices.


def run_sequentialign(
    pages: Sequence[PageLines],
    sentences: Sequence[Cue],
    percentile: float,
    parameters: SequentialignParameters = DEFAULT_SEQUENTIALIGN_PARAMETERS,
) -> list[Snippet]:
    """Align `sentences` with `pages`, omitting the pages and clips whose relevance is below `percentile`.

    `percentile` is from 0 to 100, and is applied to the pages' and the clips' scores separately.
    """
    clips = split_into_clips(sentences, parameters)
    distances = compute_cosine_distances(pages, clips)
    page_indices, clip_indices = (
        np.flatnonzero(scores >= np.percentile(scores, percentile))
        for scores in compute_relevance_scores(distances, parameters)
    )
    labels = np.full(len(clips), len(pages))
    labels[clip_indices] = page_indices[align_blocks(distances[np.ix_(page_indices, clip_indices)])]
    similarities = 1 - distances[labels.clip(0, len(pages) - 1), np.arange(len(clips))]
    return build_snippets(clips, labels, len(pages), similarities, similarities)


def split_into_clips(
    sentences: Sequence[Cue], parameters: SequentialignParameters = DEFAULT_SEQUENTIALIGN_PARAMETERS
) -> list[Cue]:
    """Regroup the sorted `sentences` into consecutive clips of `clip_seconds`, from time 0.

    Words are assumed to be evenly spaced in each sentence. A clip may have no text, and the last may be
    shorter.
    """
    clip_seconds = parameters.clip_seconds
    end = sentences[-1].end
    clip_words: list[list[str]] = [[] for _ in range(max(1, int(np.ceil(end / clip_seconds))))]
    for sentence in sentences:
        words = sentence.text.split()
        times = sentence.start + (sentence.end - sentence.start) * (np.arange(len(words)) + 0.5) / len(words)
        for word, time in zip(words, times.tolist(), strict=True):
            clip_words[min(int(time // clip_seconds), len(clip_words) - 1)].append(word)
    return [
        Cue(index * clip_seconds, min(end, (index + 1) * clip_seconds), " ".join(words))
        for index, words in enumerate(clip_words)
    ]


def compute_cosine_distances(pages: Sequence[PageLines], clips: Sequence[Cue]) -> Matrix:
    """Return the (pages, clips) cosine distances of tf-idf vectors. Each page and each clip is a document."""
    unigrams = Vocabulary(pages, [clip.text for clip in clips]).unigrams
    clip_counts = unigrams.spoken_counts
    page_counts = sparse.csr_array(
        (np.ones(len(unigrams.page_indices)), (unigrams.page_indices, unigrams.ngram_indices)),
        (len(pages), clip_counts.shape[1]),
    )
    idf = np.log((len(pages) + len(clips)) / ((page_counts > 0).sum(0) + (clip_counts > 0).sum(0)))
    page_vectors = sparse.csr_array(page_counts * idf)
    clip_vectors = sparse.csr_array(clip_counts * idf)
    norms = np.sqrt(np.outer((page_vectors * page_vectors).sum(1), (clip_vectors * clip_vectors).sum(1)))
    return (1 - (page_vectors @ clip_vectors.T).toarray() / (norms + 1e-12)).clip(0, 1)


def compute_relevance_scores(
    distances: Matrix, parameters: SequentialignParameters = DEFAULT_SEQUENTIALIGN_PARAMETERS
) -> tuple[Vector, Vector]:
    """Return (pages,) and (clips,) scores, which are higher for those that have a match in the other set.

    This is the subsequence search of the paper's section 2.2. Each query of consecutive pages adds to the
    scores of its nearest window in the (pages, clips) `distances`.
    """
    page_count, clip_count = distances.shape
    query_length = parameters.query_page_count
    page_scores = np.zeros(page_count)
    clip_scores = np.zeros(clip_count)
    query_starts = np.arange(page_count)
    query_stops = np.minimum(query_starts + query_length, page_count)
    for ratio in parameters.window_length_ratios:
        window_length = min(
            clip_count, max(query_length, round(ratio * query_length * clip_count / page_count))
        )
        window_starts = np.arange(clip_count - window_length + 1)
        window_stops = window_starts + window_length
        costs = compute_block_costs(distances, query_starts, query_stops, window_starts, window_stops)
        for first_page, first_clip in enumerate(costs.argmin(1).tolist()):
            window_clips = slice(first_clip, first_clip + window_length)
            window = distances[first_page : first_page + query_length, window_clips]
            rows, columns = find_warping_path(window)
            # A clip is assigned to the last page that starts on it or before it.
            assigned_rows = np.zeros(window_length, int)
            np.maximum.at(assigned_rows, columns, rows)
            mean_distance = costs[first_page, first_clip] / len(rows)
            weights = (2 - mean_distance) * (2 - window[assigned_rows, np.arange(window_length)])
            np.add.at(page_scores, first_page + assigned_rows, weights)
            clip_scores[window_clips] += weights
    return page_scores, clip_scores


def align_blocks(distances: Matrix) -> Indices:
    """Return a page index for each clip of (pages, clips) `distances`, as in the paper's section 2.1.

    The best block assignment is chosen, and its boundaries are refined by warping each adjacent pair.
    """
    page_count, clip_count = distances.shape
    max_block_count = max(1, min(2 * page_count // 3, clip_count))
    assignments = (_assign_blocks(distances, block_count) for block_count in range(1, max_block_count + 1))
    _, page_blocks, boundaries = min(assignments, key=lambda assignment: assignment.cost)
    for index, (block, next_block) in enumerate(pairwise(page_blocks)):
        pair_distances = distances[np.r_[block, next_block], boundaries[index] : boundaries[index + 2]]
        rows, columns = find_warping_path(pair_distances)
        crossing = boundaries[index] + columns[rows >= len(block)][0]
        boundaries[index + 1] = max(boundaries[index] + 1, crossing)
    return np.concatenate(
        [
            block[assign_rows_to_columns(distances[block, start:stop])]
            for block, (start, stop) in zip(page_blocks, pairwise(boundaries), strict=True)
        ]
    )


def _assign_blocks(distances: Matrix, block_count: int) -> _BlockAssignment:
    """Divide pages and clips into `block_count` equal blocks each, and match them at minimum DTW cost."""
    page_boundaries, clip_boundaries = (
        np.arange(block_count + 1) * length // block_count for length in distances.shape
    )
    costs = compute_block_costs(
        distances, page_boundaries[:-1], page_boundaries[1:], clip_boundaries[:-1], clip_boundaries[1:]
    )
    columns, rows = linear_sum_assignment(costs.T)
    page_blocks = [np.arange(page_boundaries[row], page_boundaries[row + 1]) for row in rows]
    return _BlockAssignment(costs[rows, columns].sum(), page_blocks, clip_boundaries)
