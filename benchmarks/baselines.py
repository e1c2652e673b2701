"""The transcript alignment baselines of Liu and Lauw (2022).

Each takes the text lines of each page and the transcript's 30 s clips, and returns a page index per clip.
"""

from collections.abc import Sequence

import numpy as np

from compositor.numeric.arrays import Indices
from compositor.numeric.dtw import assign_rows_to_columns
from compositor.numeric.hmm import TransitionCosts, TransitionFactors, compute_posteriors
from compositor.transcript.alignment.language_model import Vocabulary
from compositor.transcript.alignment.sequentialign import compute_cosine_distances
from compositor.transcript.cues import Cue

EM_ITERATION_COUNT = 10
FORBIDDEN_TRANSITION_COST = 200.0
MIN_RELATIVE_LOG_LIKELIHOOD = -30

PageLines = Sequence[Sequence[str]]


def align_randomly(pages: PageLines, clips: Sequence[Cue]) -> Indices:
    """Assign equal runs of consecutive clips to the pages, in a random order with a fixed seed."""
    page_order = np.random.default_rng(0).permutation(len(pages))
    return page_order[np.arange(len(clips)) * len(pages) // len(clips)]


def align_with_dtw(pages: PageLines, clips: Sequence[Cue]) -> Indices:
    """Align by dynamic time warping over the cosine distances of tf-idf vectors."""
    return assign_rows_to_columns(compute_cosine_distances(pages, clips))


def align_with_hmm_ibm1(pages: PageLines, clips: Sequence[Cue]) -> Indices:
    """Align with the model of Naim et al.: an HMM with jumps of -2 to 2 pages, and IBM model 1 emissions.

    Expectation maximization learns the translation table, starting from a uniform one.
    """
    unigrams = Vocabulary(pages, [clip.text for clip in clips]).unigrams
    spoken_counts = unigrams.spoken_counts.toarray()
    spoken_counts = spoken_counts[:, spoken_counts.any(0)]
    word_columns = np.unique(unigrams.ngram_indices, return_inverse=True)[1]
    page_word_probabilities = np.zeros((len(pages), word_columns.max() + 2))
    np.add.at(page_word_probabilities, (unigrams.page_indices, word_columns), 1)
    page_word_probabilities[:, -1] = 1  # The null word.
    page_word_probabilities /= page_word_probabilities.sum(1, keepdims=True)
    spoken_word_count = spoken_counts.shape[1]
    translation_table = np.full((page_word_probabilities.shape[1], spoken_word_count), 1 / spoken_word_count)

    costs = TransitionCosts(
        stay=0,
        forward=0,
        back=0,
        skip=0,
        jump=FORBIDDEN_TRANSITION_COST,
        occlude=FORBIDDEN_TRANSITION_COST,
        stay_occluded=FORBIDDEN_TRANSITION_COST,
        late_start=FORBIDDEN_TRANSITION_COST,
    )
    factors = TransitionFactors(
        stay=np.ones((len(clips), 1)),
        advance=np.zeros((len(clips), 1)),
        depart=np.ones((len(clips), 1)),
        stay_occluded=np.ones(len(clips)),
        end_occlusion=np.ones(len(clips)),
        enter=np.ones(len(pages)),
    )
    occlusion_likelihoods = np.zeros(len(clips))
    for _ in range(EM_ITERATION_COUNT):
        emission_probabilities = page_word_probabilities @ translation_table + 1e-12
        log_likelihoods = spoken_counts @ np.log(emission_probabilities).T
        log_likelihoods -= log_likelihoods.max(1, keepdims=True)
        page_likelihoods = np.exp(log_likelihoods.clip(MIN_RELATIVE_LOG_LIKELIHOOD))[..., None]
        posteriors = compute_posteriors(page_likelihoods, occlusion_likelihoods, costs, factors)[:, :-1]
        translation_table *= page_word_probabilities.T @ (
            posteriors.T @ spoken_counts / emission_probabilities
        )
        translation_table /= translation_table.sum(1, keepdims=True) + 1e-300
    return posteriors.argmax(1)
