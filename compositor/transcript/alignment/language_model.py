"""The likelihood of each sentence of a transcript given each page of a deck.

Speech is modeled as a mixture of the transcript's overall n-gram distribution and the current page's. A page
has `STAGE_COUNT` stages, because its lines tend to be discussed from top to bottom.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from compositor.numeric.arrays import Array, Indices, Matrix, Vector
from compositor.transcript.alignment.parameters import (
    DEFAULT_VOCABULARY_PARAMETERS,
    LanguageModelParameters,
    VocabularyParameters,
)
from compositor.transcript.tokenizer import tokenize_text

STAGE_COUNT = 3
SKIP_GRAM_DISTANCES = (1, 2)  # In content words.

PageLines = Sequence[str]
"""The lines of text of one page, in reading order."""


@dataclass(frozen=True)
class NgramCounts:
    """The occurrences of one kind of n-gram in a transcript and a deck, with common n-gram indices."""

    spoken_counts: sparse.csr_array  # float32 (sentences, n-grams).
    # These have one element for each occurrence in the deck, in reading order.
    page_indices: Indices
    ngram_indices: Indices
    is_repeated: Indices  # 1 if the occurrence's line is also on the previous page, otherwise 0.


class Vocabulary:
    """The `unigrams`, `bigrams` and `skip_grams` of a deck and a transcript.

    A skip-gram is an unordered pair of nearby content words.
    """

    def __init__(
        self,
        pages: Sequence[PageLines],
        sentences: Sequence[str],
        parameters: VocabularyParameters = DEFAULT_VOCABULARY_PARAMETERS,
    ) -> None:
        """Tokenize the text lines of `pages` and the transcript's `sentences`, and count their n-grams.

        Sets `page_count`, `sentence_terms` (the terms of each sentence), and one `NgramCounts` each in
        `unigrams`, `bigrams` and `skip_grams`.
        """
        self.page_count = len(pages)
        self.sentence_terms = [tokenize_text(text) for text in sentences]
        self._page_terms = [[tuple(tokenize_text(line)) for line in lines] for lines in pages]
        term_counts = Counter(term for terms in self.sentence_terms for term in terms)
        count_limit = max(parameters.max_content_frequency * term_counts.total(), parameters.min_count_limit)

        def extract_skip_grams(terms: Sequence[str]) -> list[Hashable]:
            content_terms = [term for term in terms if term_counts[term] < count_limit]
            return [
                frozenset(pair)
                for distance in SKIP_GRAM_DISTANCES
                for pair in zip(content_terms, content_terms[distance:], strict=False)
            ]

        self.unigrams = self._count_ngrams(list)
        self.bigrams = self._count_ngrams(lambda terms: list(pairwise(terms)))
        self.skip_grams = self._count_ngrams(extract_skip_grams)

    def _count_ngrams(self, extract_ngrams: Callable[[Sequence[str]], Sequence[Hashable]]) -> NgramCounts:
        """Index the n-grams that `extract_ngrams` finds in the terms of each sentence and each page line."""
        index_by_ngram: dict[Hashable, int] = {}
        spoken_occurrences = [
            (sentence_index, index_by_ngram.setdefault(ngram, len(index_by_ngram)))
            for sentence_index, terms in enumerate(self.sentence_terms)
            for ngram in extract_ngrams(terms)
        ]
        page_occurrences = [
            (page_index, index_by_ngram.setdefault(ngram, len(index_by_ngram)), line in previous_lines)
            for page_index, (previous_lines, lines) in enumerate(
                zip([(), *map(set, self._page_terms)], self._page_terms, strict=False)
            )
            for line in lines
            for ngram in extract_ngrams(line)
        ]
        coordinates = tuple(np.array(spoken_occurrences, int).reshape(-1, 2).T)
        shape = len(self.sentence_terms), len(index_by_ngram)
        spoken_counts = sparse.csr_array((np.ones(len(spoken_occurrences), np.float32), coordinates), shape)
        return NgramCounts(spoken_counts, *np.array(page_occurrences, int).reshape(-1, 3).T)


def compute_log_likelihood_ratios(vocabulary: Vocabulary, parameters: LanguageModelParameters) -> Array:
    """Return float32 (sentences, pages, stages) log-likelihood ratios, positive where a sentence fits.

    Each compares the model of one stage of a page with the transcript's overall n-gram distribution.
    """
    ratios = np.zeros((len(vocabulary.sentence_terms), vocabulary.page_count * STAGE_COUNT), np.float32)
    for ngrams, weight in (
        (vocabulary.unigrams, 1),
        (vocabulary.bigrams, parameters.bigram_weight),
        (vocabulary.skip_grams, parameters.skip_gram_weight),
    ):
        if len(ngrams.ngram_indices) and ngrams.spoken_counts.nnz:
            gains, penalties = _score_ngrams(ngrams, vocabulary.page_count, parameters)
            ratios += (ngrams.spoken_counts @ (weight * gains).astype(np.float32)).toarray()
            ratios -= np.outer(ngrams.spoken_counts.sum(1), (weight * penalties).astype(np.float32))
    return ratios.reshape(len(ratios), -1, STAGE_COUNT)


def count_spoken_page_terms(
    vocabulary: Vocabulary, parameters: LanguageModelParameters
) -> tuple[Vector, Vector]:
    """Return two (pages,) counts of each page's distinct terms: those that are spoken, and all of them.

    Each term counts from 0 to 1, by `_compute_content_weights`, so that function words add almost nothing.
    """
    unigrams = vocabulary.unigrams
    term_counts = unigrams.spoken_counts.sum(0)
    page_indices, term_indices = np.unique([unigrams.page_indices, unigrams.ngram_indices], axis=1)
    weights = _compute_content_weights(_estimate_frequencies(term_counts, parameters), parameters)[
        term_indices
    ]
    spoken_totals = np.bincount(
        page_indices, weights * (term_counts[term_indices] > 0), vocabulary.page_count
    )
    return spoken_totals, np.bincount(page_indices, weights, vocabulary.page_count)


def _score_ngrams(
    ngrams: NgramCounts, page_count: int, parameters: LanguageModelParameters
) -> tuple[sparse.csr_array, Vector]:
    """Return the two terms of the log-likelihood ratio for each state, `page * STAGE_COUNT + stage`.

    The first is the (n-grams, states) gain, which is added for each occurrence of that n-gram in a sentence.
    The second is the (states,) penalty, which is subtracted for every n-gram in a sentence.
    """
    counts = ngrams.spoken_counts.sum(0)
    frequencies = _estimate_frequencies(counts, parameters)
    is_spoken = counts[ngrams.ngram_indices] > 0
    distinct_occurrences = np.unique(ngrams.ngram_indices * page_count + ngrams.page_indices)
    page_frequencies = np.bincount(distinct_occurrences // page_count)[ngrams.ngram_indices]
    weights = (
        np.log((page_count + 1) / page_frequencies) / np.log(page_count + 1)
    ) ** parameters.idf_exponent
    repetition_weights = np.where(ngrams.is_repeated, parameters.repeated_line_weight, 1)
    weights *= _compute_content_weights(frequencies, parameters)[ngrams.ngram_indices] * repetition_weights
    stage_factors = _compute_stage_factors(weights * is_spoken, ngrams.page_indices, page_count, parameters)

    # From here on, each occurrence has one element per stage.
    stage_weights = (weights[:, None] * stage_factors).ravel()
    states = (ngrams.page_indices[:, None] * STAGE_COUNT + np.arange(STAGE_COUNT)).ravel()
    ngram_indices = np.repeat(ngrams.ngram_indices, STAGE_COUNT)
    state_count = page_count * STAGE_COUNT
    state_totals = np.bincount(states, stage_weights, state_count)
    padded_totals = state_totals + parameters.page_weight_padding * state_totals.mean()
    probabilities = parameters.quoted_fraction * stage_weights / padded_totals[states]
    odds = sparse.csr_array(
        (probabilities / frequencies[ngram_indices], (ngram_indices, states)), (len(counts), state_count)
    )
    miss_weights = np.where(
        np.repeat(is_spoken, STAGE_COUNT), parameters.spoken_miss_weight, parameters.unspoken_miss_weight
    )
    return odds.log1p(), np.log1p(np.bincount(states, probabilities * miss_weights, state_count))


def _compute_stage_factors(
    spoken_weights: Vector, page_indices: Indices, page_count: int, parameters: LanguageModelParameters
) -> Matrix:
    """Return (occurrences, stages) factors that favor the stage at each occurrence's position on its page.

    Both arrays have one element per n-gram occurrence in the deck, in reading order. The position runs from 0
    to 1, and is measured in cumulative `spoken_weights`, which are 0 for an n-gram that is never spoken.
    """
    increments = spoken_weights + 1e-6
    page_totals = np.bincount(page_indices, increments, page_count)
    page_offsets = np.cumsum(page_totals) - page_totals
    positions = (np.cumsum(increments) - increments / 2 - page_offsets[page_indices]) / page_totals[
        page_indices
    ]
    distances = STAGE_COUNT * positions[:, None] - np.arange(STAGE_COUNT) - 0.5
    peak = parameters.stage_kernel_gain * STAGE_COUNT
    affinities = peak * np.exp(-(distances**2) / parameters.stage_kernel_spread)
    return 1 - parameters.in_order_fraction + parameters.in_order_fraction * affinities


def _estimate_frequencies(counts: Vector, parameters: LanguageModelParameters) -> Vector:
    """Return relative frequencies with additive smoothing."""
    return (counts + parameters.pseudocount) / max(counts.sum(), 1)


def _compute_content_weights(frequencies: Vector, parameters: LanguageModelParameters) -> Vector:
    """Return weights near 1 for rare content words, and near 0 for function words such as "the".

    `frequencies` are relative frequencies in the transcript, from `_estimate_frequencies`.
    """
    return 1 / (1 + frequencies / parameters.half_weight_frequency)
