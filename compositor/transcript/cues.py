"""Caption cues, and their segmentation into sentences."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from compositor.transcript.tokenizer import join_lines

TERMINATORS = ".?!\u2026\u061f\u0964"  # These end a sentence if whitespace follows.
FULL_WIDTH_TERMINATORS = "\u3002\uff01\uff1f"  # These need no whitespace.
CLOSING_PUNCTUATION = "\"')\u201d\u300d"
SENTENCE_BOUNDARY_PATTERN = re.compile(f"(?<=[{TERMINATORS}])\\s+|(?<=[{FULL_WIDTH_TERMINATORS}])")


class Cue(NamedTuple):
    """Text that is spoken from `start` to `end`, in seconds."""

    start: float
    end: float
    text: str


@dataclass(frozen=True)
class SentenceParameters:
    """The limits that end a sentence without terminal punctuation."""

    max_duration_seconds: float = 10.0
    max_pause_seconds: float = 2.0


DEFAULT_SENTENCE_PARAMETERS = SentenceParameters()


def segment_sentences(
    cues: Iterable[Cue], parameters: SentenceParameters = DEFAULT_SENTENCE_PARAMETERS
) -> list[Cue]:
    """Regroup `cues` into one cue per sentence, sorted and without overlaps."""
    sentences: list[Cue] = []
    for fragment in _split_at_terminators(sorted(cues, key=lambda cue: cue.start)):
        if not sentences:
            sentences.append(fragment)
            continue
        previous = sentences[-1]
        if fragment.start <= previous.start or _continues_sentence(previous, fragment, parameters):
            text = join_lines([previous.text, fragment.text])
            sentences[-1] = Cue(previous.start, max(previous.end, fragment.end), text)
        else:
            sentences[-1] = previous._replace(end=min(previous.end, fragment.start))
            sentences.append(fragment)
    return sentences


def _continues_sentence(sentence: Cue, fragment: Cue, parameters: SentenceParameters) -> bool:
    """Return whether `sentence` is unterminated and `fragment` follows it within the time limits."""
    terminators = tuple(TERMINATORS + FULL_WIDTH_TERMINATORS)
    return (
        not sentence.text.rstrip(CLOSING_PUNCTUATION).endswith(terminators)
        and fragment.start - sentence.start < parameters.max_duration_seconds
        and fragment.start - sentence.end < parameters.max_pause_seconds
    )


def _split_at_terminators(cues: list[Cue]) -> Iterator[Cue]:
    """Split each cue at its sentence boundaries, dividing its duration in proportion to text length."""
    for cue in cues:
        texts = [text for text in SENTENCE_BOUNDARY_PATTERN.split(cue.text) if text.strip()]
        character_count = sum(map(len, texts))
        start = cue.start
        for text in texts:
            end = round(start + (cue.end - cue.start) * len(text) / character_count, 3)
            yield Cue(start, end, text.strip())
            start = end
