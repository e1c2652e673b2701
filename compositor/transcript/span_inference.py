"""Inference of the current page from the transcript, for the times at which no screen is in the frame."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from compositor.core.time_range import TimeRange
from compositor.numeric.arrays import Indices
from compositor.plan.model import Screen, Slide, Span
from compositor.plan.span_operations import find_offscreen_ranges, overwrite_spans
from compositor.transcript.alignment.hmm_aligner import UNLABELED, align_transcript
from compositor.transcript.alignment.language_model import PageLines
from compositor.transcript.alignment.snippets import Snippet
from compositor.transcript.cues import Cue, segment_sentences
from compositor.transcript.tokenizer import tokenize_text

INFERRED_REASON = "the screen is out of shot, and the words are about this page"


@dataclass(frozen=True)
class InferenceParameters:
    """The thresholds for turning snippets into spans."""

    min_confidence: float = 0.5  # Of a snippet.
    max_silence_seconds: float = 60.0  # How long a page is assumed to remain after its last sentence.
    # Without any screen, only the transcript shows that the deck belongs to the talk: this much must match.
    min_matched_speech_fraction: float = 0.5
    # A heading is spoken if more than this fraction of its letters are in words said near its spans.
    min_spoken_heading_fraction: float = 0.5
    heading_margin_seconds: float = 120.0


DEFAULT_INFERENCE_PARAMETERS = InferenceParameters()


def add_inferred_spans(
    screens: Sequence[Screen],
    slides: Sequence[Slide],
    slide_lines: Sequence[PageLines],
    cues: Sequence[Cue],
    time_range: TimeRange,
    parameters: InferenceParameters = DEFAULT_INFERENCE_PARAMETERS,
) -> list[Screen]:
    """Return `screens` with "inferred" spans on the first, wherever in `time_range` no screen has a span.

    `slide_lines` is the text of each of `slides`, and `cues` must not be empty. The slides visible in
    `screens` constrain the alignment. If `screens` is empty, the result has one screen, or none if too little
    of the transcript matches.
    """
    sentences = segment_sentences(cues)
    snippets = [
        snippet
        for snippet in align_transcript(slide_lines, sentences, _label_sentences(screens, slides, sentences))
        if snippet.confidence >= parameters.min_confidence
    ]
    min_matched_seconds = parameters.min_matched_speech_fraction * _sum_durations(sentences)
    if not screens and _sum_durations(snippets) < min_matched_seconds:
        return []

    offscreen_ranges = find_offscreen_ranges(screens, time_range)
    sentence_starts = np.array([*(sentence.start for sentence in sentences), np.inf])
    spans = []
    for snippet in snippets:
        next_sentence_start = float(sentence_starts[np.searchsorted(sentence_starts, snippet.end)])
        extended_end = min(snippet.end + parameters.max_silence_seconds, next_sentence_start)
        confidence = round(snippet.confidence, 2)
        for offscreen_range in offscreen_ranges:
            start = max(snippet.start, offscreen_range.start)
            end = min(extended_end, offscreen_range.end)
            if end > start:
                slide = slides[snippet.page]
                spans.append(
                    Span(start, end, "inferred", slide, confidence=confidence, reason=INFERRED_REASON)
                )
    if not spans:
        return list(screens)
    first_screen = screens[0] if screens else Screen(())
    return [overwrite_spans(first_screen, spans), *screens[1:]]


def mark_spoken_headings(
    screen: Screen,
    get_heading: Callable[[Slide], str],
    cues: Sequence[Cue],
    parameters: InferenceParameters = DEFAULT_INFERENCE_PARAMETERS,
) -> Screen:
    """Return `screen` with `heading_spoken` set on the inferred spans whose heading `cues` mostly contain.

    Spans with one heading, such as the steps of a build, are decided together.
    """
    spans_by_heading: dict[str, list[Span]] = defaultdict(list)
    for span in screen.spans:
        if slide := span.get_inferred_slide(include_unconfirmed=True):
            spans_by_heading[get_heading(slide)].append(span)
    spoken_spans = {
        span
        for heading, spans in spans_by_heading.items()
        if _is_heading_spoken(heading, spans, cues, parameters)
        for span in spans
    }
    return Screen(
        tuple(replace(span, heading_spoken=True) if span in spoken_spans else span for span in screen.spans)
    )


def _is_heading_spoken(
    heading: str, spans: Sequence[Span], cues: Sequence[Cue], parameters: InferenceParameters
) -> bool:
    """Return whether the `cues` near `spans` have most of the terms of `heading`.

    Terms are weighted by length, which discounts articles and prepositions in any language.
    """
    margin_seconds = parameters.heading_margin_seconds
    nearby_texts = (
        cue.text
        for cue in cues
        if any(
            span.start - margin_seconds < cue.end and cue.start < span.end + margin_seconds for span in spans
        )
    )
    terms = set(tokenize_text(heading))
    spoken_terms = terms.intersection(tokenize_text(" ".join(nearby_texts)))
    return sum(map(len, spoken_terms)) > parameters.min_spoken_heading_fraction * sum(map(len, terms))


def _sum_durations(intervals: Sequence[Cue | Snippet]) -> float:
    return sum(interval.end - interval.start for interval in intervals)


def _label_sentences(screens: Sequence[Screen], slides: Sequence[Slide], sentences: Sequence[Cue]) -> Indices:
    """Return the index in `slides` that is visible at the midpoint of each sentence, or `UNLABELED`.

    The first screen takes precedence. A screen with other content leaves a sentence unlabeled, because the
    talk may still be about a page.
    """
    labels = np.full(len(sentences), UNLABELED)
    midpoints = np.array([(sentence.start + sentence.end) / 2 for sentence in sentences])
    index_by_page = {(slide.deck, slide.page): index for index, slide in enumerate(slides)}
    index_by_slide = {slide: index for index, slide in enumerate(slides)}
    for screen in reversed(screens):
        for span in screen.spans:
            if slide := span.visible_slide:
                index = index_by_slide.get(slide, index_by_page.get((slide.deck, slide.page), UNLABELED))
                labels[(span.start <= midpoints) & (midpoints < span.end)] = index
    return labels
