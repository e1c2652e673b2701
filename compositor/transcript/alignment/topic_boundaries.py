"""Evidence of a page change that needs no deck: topic shifts and cue phrases.

Each function returns a (sentences,) factor on the probability of a change at the start of each sentence.
"""

import numpy as np
from scipy import sparse

from compositor.numeric.arrays import Matrix, Vector
from compositor.transcript.alignment.language_model import Vocabulary
from compositor.transcript.alignment.parameters import BoundaryParameters

EPSILON = 1e-9  # Prevents divisions by zero.


def score_topic_boundaries(
    vocabulary: Vocabulary, starts: Vector, ends: Vector, parameters: BoundaryParameters
) -> Vector:
    """Return high factors where the words before a sentence differ from the later ones (Hearst's TextTiling).

    `starts` and `ends` are the times of the sentences in seconds.
    """
    spoken_counts = vocabulary.unigrams.spoken_counts
    term_counts = spoken_counts.sum(0)
    function_word_count = parameters.function_word_frequency * max(term_counts.sum(), 1)
    rarities = np.log(function_word_count / np.maximum(term_counts, 1)).clip(0)
    weighted_counts = spoken_counts * (rarities**parameters.topic_weight_exponent * (term_counts > 1))

    # A band matrix relates each sentence (row) to its neighbors (columns).
    sentence_count = len(starts)
    radius = parameters.window_radius_sentences
    rows = np.repeat(np.arange(sentence_count), 2 * radius)
    columns = rows + np.tile(np.arange(-radius, radius), sentence_count)
    is_valid = (columns >= 0) & (columns < sentence_count)
    rows = rows[is_valid]
    columns = columns[is_valid]
    distance_seconds = np.abs((starts + ends)[columns] / 2 - starts[rows])

    def build_band_matrix(values: Vector) -> sparse.csr_array:
        return sparse.csr_array((values, (rows, columns)), (sentence_count, sentence_count))

    decay = np.exp(-distance_seconds / parameters.topic_decay_seconds)
    earlier_terms = build_band_matrix(decay * (columns < rows)) @ weighted_counts
    later_terms = build_band_matrix(decay * (columns >= rows)) @ weighted_counts
    norms = np.sqrt((earlier_terms * earlier_terms).sum(1) * (later_terms * later_terms).sum(1) + EPSILON)
    similarities = np.sqrt((earlier_terms * later_terms).sum(1) / norms)
    baseline_window = build_band_matrix(
        np.exp(-distance_seconds / parameters.baseline_decay_seconds) + EPSILON
    )
    depth_scores = baseline_window @ similarities / baseline_window.sum(1) - similarities
    return np.exp(parameters.log_odds_per_sigma * depth_scores / (depth_scores.std() + EPSILON))


def score_cue_phrases(vocabulary: Vocabulary, posteriors: Matrix, parameters: BoundaryParameters) -> Vector:
    """Return high factors for sentences that begin like this speaker's others at a page change: "Okay, so".

    `posteriors` (sentences, pages + 1) come from an earlier pass. A sentence is excluded from its own score.
    """
    change_probabilities = np.r_[0, np.abs(np.diff(posteriors, axis=0)).sum(1) / 2]
    mean_rate = change_probabilities.mean() + EPSILON
    prior_count = parameters.cue_phrase_prior_count
    factors = np.ones(len(change_probabilities))
    for length in parameters.cue_phrase_lengths:
        phrases = [" ".join(terms[:length]) for terms in vocabulary.sentence_terms]
        phrase_ids = np.unique(phrases, return_inverse=True)[1]
        other_counts = np.bincount(phrase_ids)[phrase_ids] - 1
        other_changes = np.bincount(phrase_ids, change_probabilities)[phrase_ids] - change_probabilities
        factors *= (
            (other_changes.clip(0) + prior_count * mean_rate) / (other_counts + prior_count) / mean_rate
        )
    return factors**parameters.cue_phrase_exponent
