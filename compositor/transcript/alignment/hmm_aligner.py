"""The default alignment method: n-gram likelihoods, decoded with the hidden Markov model of a page sequence.

The model's occlusion states represent digressions, in which the speech is about no page.
"""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit

from compositor.numeric.arrays import Array, Indices, Matrix, Vector
from compositor.numeric.hmm import TransitionCosts, TransitionFactors, compute_posteriors
from compositor.transcript.alignment.language_model import (
    STAGE_COUNT,
    PageLines,
    Vocabulary,
    compute_log_likelihood_ratios,
    count_spoken_page_terms,
)
from compositor.transcript.alignment.parameters import (
    DEFAULT_TRANSCRIPT_PARAMETERS,
    EntryParameters,
    HmmTransitionParameters,
    TranscriptAlignmentParameters,
)
from compositor.transcript.alignment.snippets import Snippet, build_snippets, find_label_runs
from compositor.transcript.alignment.topic_boundaries import score_cue_phrases, score_topic_boundaries
from compositor.transcript.cues import Cue

UNLABELED = -1  # In `known_labels`, a sentence whose page is unknown.
EXCLUDED_LIKELIHOOD = 1e-12  # Of a state that contradicts a known label. Zero could leave no valid path.
LOG_EPSILON = 1e-30  # Keeps logarithms finite.
MAX_EXPONENT = 60  # Keeps exponentials within the range of float32.
MIN_DURATION_SECONDS = 1e-3  # Prevents a division by zero for a single sentence.


def align_transcript(
    pages: Sequence[PageLines], sentences: Sequence[Cue], known_labels: Indices | None = None
) -> list[Snippet]:
    """Return the time ranges of `sentences` that are about each of `pages`, with the default parameters.

    `known_labels` is as in `HmmAligner.find_snippets`.
    """
    return HmmAligner(pages, sentences).find_snippets(DEFAULT_TRANSCRIPT_PARAMETERS, known_labels)


class HmmAligner:
    """Aligns one transcript with one deck. It tokenizes both once, for any number of parameter sets."""

    def __init__(self, pages: Sequence[PageLines], sentences: Sequence[Cue]) -> None:
        self._sentences = sentences
        self._page_count = len(pages)
        self._vocabulary = Vocabulary(pages, [sentence.text for sentence in sentences])
        self._starts, self._ends = np.array(
            [(sentence.start, sentence.end) for sentence in sentences], float
        ).T

    def find_snippets(
        self, parameters: TranscriptAlignmentParameters, known_labels: Indices | None = None
    ) -> list[Snippet]:
        """Label each sentence with its most probable page, and return the runs of equal labels.

        `known_labels` (sentences,) holds a page index, the page count for a digression, or `UNLABELED`.
        Each pass learns from the previous one the speaker's cue phrases, and which pages are visited when.
        """
        page_likelihoods, digression_likelihoods = self._compute_likelihoods(parameters)
        log_ratios = (
            np.log(page_likelihoods.mean(2) + LOG_EPSILON)
            - np.log(digression_likelihoods + LOG_EPSILON, dtype=np.float32)[:, None]
        )
        if known_labels is not None:
            for index in np.flatnonzero(known_labels != UNLABELED):
                is_known_state = np.arange(self._page_count + 1) == known_labels[index]
                likelihoods = np.where(is_known_state, 1, EXCLUDED_LIKELIHOOD)
                page_likelihoods[index] = likelihoods[:-1, None]
                digression_likelihoods[index] = likelihoods[-1]
        costs = _build_transition_costs(self._page_count, parameters.transitions)

        def run_pass(boundary_factors: Vector, entry_factors: Matrix) -> Matrix:
            """Return the (sentences, pages + 1) posteriors, with the digression last."""
            factors = self._build_transition_factors(boundary_factors, entry_factors, parameters.transitions)
            return compute_posteriors(page_likelihoods, digression_likelihoods, costs, factors)

        relevance = self._estimate_relevance(parameters)
        topic_factors = score_topic_boundaries(
            self._vocabulary, self._starts, self._ends, parameters.boundaries
        )
        page_priors = parameters.entry.unspoken_factor ** (1 - relevance)
        posteriors = run_pass(topic_factors, page_priors)
        for _ in range(parameters.pass_count - 1):
            unvisited_probabilities = 1 - posteriors[:, :-1].max(0)
            page_priors = page_priors * parameters.entry.unvisited_factor ** (
                relevance * unvisited_probabilities
            )
            revisit_factors = self._compute_revisit_factors(
                posteriors.argmax(1), log_ratios, parameters.entry
            )
            phrase_factors = score_cue_phrases(self._vocabulary, posteriors, parameters.boundaries)
            posteriors = run_pass(
                topic_factors * phrase_factors, revisit_factors * page_priors.astype(np.float32)
            )

        labels = posteriors.argmax(1)
        rows = np.arange(len(posteriors))
        scores = log_ratios[rows, labels.clip(0, self._page_count - 1)]
        return build_snippets(self._sentences, labels, self._page_count, posteriors[rows, labels], scores)

    def _compute_likelihoods(self, parameters: TranscriptAlignmentParameters) -> tuple[Array, Vector]:
        """Return the (sentences, pages, stages) page likelihoods and the (sentences,) digression likelihoods.

        They are scaled so that each sentence's maximum page likelihood is 1. A stage is one of `STAGE_COUNT`
        parts of a page's text, from top to bottom.
        """
        log_likelihoods = compute_log_likelihood_ratios(self._vocabulary, parameters.language_model)
        log_likelihoods *= parameters.likelihood_exponent
        maxima = log_likelihoods.max((1, 2))
        log_likelihoods -= maxima[:, None, None]
        page_likelihoods = np.exp(log_likelihoods, out=log_likelihoods)
        term_counts = self._vocabulary.unigrams.spoken_counts.sum(1)
        log_likelihood_per_term = parameters.likelihood_exponent * parameters.digression_log_likelihood
        unrelated_likelihoods = np.exp(
            (log_likelihood_per_term * term_counts - maxima).clip(-MAX_EXPONENT, MAX_EXPONENT)
        )
        # A digression is still on the deck's subject, so it lies between the mean page and unrelated speech.
        return page_likelihoods, np.sqrt(unrelated_likelihoods * page_likelihoods.mean((1, 2), float))

    def _estimate_relevance(self, parameters: TranscriptAlignmentParameters) -> Vector:
        """Return (pages,) scores from 0 to 1 for whether the terms on and near a page are spoken."""
        entry = parameters.entry
        spoken_counts, total_counts = count_spoken_page_terms(self._vocabulary, parameters.language_model)
        laplace_fractions = (spoken_counts + 1) / (total_counts + 2)
        threshold = entry.relevance_ratio * np.percentile(laplace_fractions, entry.relevance_percentile)
        prior_count = entry.relevance_prior_count
        spoken_fractions = (spoken_counts + prior_count * threshold) / (total_counts + prior_count)
        smoothed_fractions = gaussian_filter1d(spoken_fractions, entry.relevance_sigma_pages, mode="nearest")
        return expit(entry.relevance_steepness * entry.relevance_ratio * (smoothed_fractions / threshold - 1))

    def _build_transition_factors(
        self, boundary_factors: Vector, entry_factors: Matrix, parameters: HmmTransitionParameters
    ) -> TransitionFactors:
        """Return the HMM's factors for the transition into each sentence, assuming exponential dwell times.

        `boundary_factors` (sentences,) scale every change of page. `entry_factors`, (pages,) or (sentences,
        pages), scale the probability of entering each page.
        """
        interval_seconds = np.diff(self._starts, prepend=self._starts[0])
        duration_seconds = max(interval_seconds.sum(), MIN_DURATION_SECONDS)
        elapsed_dwells = (
            interval_seconds[:, None] * self._page_count / (parameters.dwell_ratio * duration_seconds)
        )
        departure_rates = np.linspace(*parameters.departure_rate_range, STAGE_COUNT)
        stay_on_page = np.exp(-elapsed_dwells.clip(*parameters.interval_dwell_range) * departure_rates)
        has_next_stage = np.arange(STAGE_COUNT) < STAGE_COUNT - 1
        advance = (1 - np.exp(-elapsed_dwells * parameters.stage_advance_rate)) * has_next_stage
        digression_seconds = parameters.mean_digression_seconds
        clipped_seconds = interval_seconds.clip(parameters.min_interval_seconds, digression_seconds)
        stay_in_digression = np.exp(-clipped_seconds / digression_seconds)
        boundary_factors = boundary_factors / boundary_factors.mean()
        # A digression ends on the same page or a near one (about 1 each), or elsewhere.
        total_return_odds = 2 + 2 * parameters.return_elsewhere_odds
        return TransitionFactors(
            stay=stay_on_page * (1 - advance),
            advance=stay_on_page * advance,
            depart=(1 - stay_on_page) * boundary_factors[:, None],
            stay_occluded=stay_in_digression,
            end_occlusion=(1 - stay_in_digression) * boundary_factors / total_return_odds,
            enter=entry_factors,
        )

    def _compute_revisit_factors(
        self, labels: Indices, log_ratios: Matrix, parameters: EntryParameters
    ) -> Matrix:
        """Return float32 (sentences, pages) factors against entering a page far from its best visit.

        `labels` (sentences,) are the previous pass's pages, and `log_ratios` (sentences, pages) are
        log-likelihood ratios of a page to a digression. A visit is a run of one label, and the best has the
        highest sum of them.
        """
        visits = [
            (float(log_ratios[run, page].sum()), page, run)
            for page, run in find_label_runs(labels)
            if page < self._page_count
        ]
        factors = np.ones(log_ratios.shape, np.float32)
        margin_seconds = parameters.same_visit_seconds
        for score, page, run in sorted(visits, key=lambda visit: visit[0]):  # The best visit is applied last.
            first_end, last_end = self._ends[run][[0, -1]]
            is_far = (self._ends < first_end - margin_seconds) | (self._ends > last_end + margin_seconds)
            factors[:, page] = np.where(is_far, max(parameters.revisit_factor, np.exp(-max(score, 0))), 1)
        return factors


def _build_transition_costs(page_count: int, parameters: HmmTransitionParameters) -> TransitionCosts:
    """Return the negative log-probability of each destination after leaving a page or a digression.

    Staying costs 0 here, because it depends on the time between sentences and is in `TransitionFactors`.
    """
    forward_probability = (
        1
        - 2 * parameters.skip_probability
        - parameters.back_probability
        - parameters.jump_probability
        - parameters.digression_probability
    )
    return TransitionCosts(
        stay=0,
        forward=-np.log(forward_probability),
        back=-np.log(parameters.back_probability),
        skip=-np.log(parameters.skip_probability),
        jump=-np.log(parameters.jump_probability / page_count),
        occlude=-np.log(parameters.digression_probability),
        stay_occluded=0,
        late_start=-np.log(parameters.late_start_odds / page_count),
        occluded_jump=-np.log(2 * parameters.return_elsewhere_odds / page_count),
    )
