"""The parameters of the default alignment method. benchmarks/words.py cross-validates the tuned ones."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LanguageModelParameters:
    """How the words of a sentence are scored against a page."""

    quoted_fraction: float = 0.035  # The fraction of spoken words that come from the page.
    bigram_weight: float = 2.0  # Of two consecutive words, relative to one word.
    skip_gram_weight: float = 0.5  # Of two content words near each other, in either order.
    half_weight_frequency: float = 0.004  # A word this frequent in the transcript has half the weight.
    repeated_line_weight: float = 0.05  # Of a line that is also on the previous page.
    in_order_fraction: float = 0.8  # The fraction of a page's words that are spoken in their own stage.
    pseudocount: float = 0.1  # Added to each n-gram's count in the transcript.
    idf_exponent: float = 1.5  # Of the inverse page frequency.
    # This fraction of the mean page's weight is added to each, so that a one-word page is not overweighted.
    page_weight_padding: float = 0.2
    # The penalty for a page's n-grams that a sentence lacks, if they are spoken elsewhere or never.
    spoken_miss_weight: float = 0.625
    unspoken_miss_weight: float = 0.1
    # The Gaussian that assigns a word to the stages near its position: `gain * exp(-distance**2 / spread)`.
    stage_kernel_gain: float = 0.6
    stage_kernel_spread: float = 1.5


@dataclass(frozen=True)
class VocabularyParameters:
    """Which terms are content words, from which skip-grams are formed."""

    max_content_frequency: float = 0.003
    min_count_limit: int = 3  # In a short transcript, a term that is spoken fewer times is a content word.


@dataclass(frozen=True)
class BoundaryParameters:
    """How page changes are detected from the transcript alone."""

    log_odds_per_sigma: float = 0.5  # Of a change, per standard deviation of the drop in lexical similarity.
    topic_decay_seconds: float = 25.0  # Of the windows that are compared on both sides of a sentence.
    baseline_decay_seconds: float = 60.0  # Of the local mean similarity.
    window_radius_sentences: int = 30
    function_word_frequency: float = 0.05  # A word at least this frequent has no topic weight.
    topic_weight_exponent: float = 1.5
    cue_phrase_lengths: tuple[int, ...] = (1, 2)  # In terms, from the start of a sentence.
    cue_phrase_prior_count: float = 8.0  # Sentences with the mean change rate that are added to each phrase.
    cue_phrase_exponent: float = 0.8


@dataclass(frozen=True)
class HmmTransitionParameters:
    """How a talk moves through its deck."""

    # Fractions of the departures from a page. The remainder go to the next page.
    skip_probability: float = 0.015  # In each direction.
    back_probability: float = 0.0125
    jump_probability: float = 0.01
    digression_probability: float = 0.02

    mean_digression_seconds: float = 1500.0
    min_interval_seconds: float = 0.1  # Between sentences, for the probability of ending a digression.
    return_elsewhere_odds: float = 2.3  # Of ending a digression far from the page at which it began.
    late_start_odds: float = 0.2  # Of starting on any page but the first.
    dwell_ratio: float = 1.6  # The dwell time on a page, relative to the duration per page.
    interval_dwell_range: tuple[float, float] = (1e-3, 5)  # The limits of an interval, in dwell times.
    departure_rate_range: tuple[float, float] = (0.3, 1.7)  # Per dwell time, in the first and last stage.
    stage_advance_rate: float = 5.25  # Per dwell time.


@dataclass(frozen=True)
class EntryParameters:
    """Factors on the probability of entering a page."""

    unspoken_factor: float = 0.3  # For a page whose words are rarely spoken anywhere.
    unvisited_factor: float = 2.0  # For a page whose words are spoken, per pass that has not used it.
    revisit_factor: float = 0.07  # For a page that is best supported at another time.
    same_visit_seconds: float = 30.0
    # A page is relevant if its spoken fraction exceeds this ratio of the percentile over the deck.
    relevance_ratio: float = 0.8
    relevance_percentile: float = 75
    relevance_steepness: float = 12.0  # Of the logistic function around that threshold.
    relevance_prior_count: float = 3  # Words at the threshold that are added to each page.
    relevance_sigma_pages: float = 1  # Of the smoothing over adjacent pages.


@dataclass(frozen=True)
class TranscriptAlignmentParameters:
    """All parameters of `HmmAligner.find_snippets`."""

    pass_count: int = 4
    likelihood_exponent: float = 0.3  # Below 1, because the words of a sentence are not independent.
    digression_log_likelihood: float = 0.025  # Per word, of being about no page.
    language_model: LanguageModelParameters = LanguageModelParameters()
    boundaries: BoundaryParameters = BoundaryParameters()
    transitions: HmmTransitionParameters = HmmTransitionParameters()
    entry: EntryParameters = EntryParameters()


DEFAULT_VOCABULARY_PARAMETERS = VocabularyParameters()
DEFAULT_TRANSCRIPT_PARAMETERS = TranscriptAlignmentParameters()
