"""Synthetic talks: decks of random words, and transcripts about them with known ground truth."""

import numpy as np

from compositor.deck.generator import SlideContent
from compositor.transcript.cues import Cue

FUNCTION_WORDS = "the and so we this is a of to you that it see here now".split()  # noqa: SIM905
ALPHABET = list("aeioulnrstkmdbp")


def generate_words(rng, count):
    return ["".join(rng.choice(ALPHABET, 6)) for _ in range(count)]


def generate_pages(count, seed=0):
    """Return `count` pages, each a list of 4 lines of 4 random words."""
    rng = np.random.default_rng(seed)
    return [[" ".join(generate_words(rng, 4)) for _ in range(4)] for _ in range(count)]


def build_slide_contents(pages):
    return [SlideContent(heading, tuple(lines)) for heading, *lines in pages]


def generate_transcript(pages, sentences_per_page=6, seed=0, sentence_seconds=5.0):
    """Return cues that quote two words each from the lines of `pages`, in order, among unrelated words."""
    rng = np.random.default_rng(seed + 1000)
    unrelated_words = generate_words(rng, 150)
    cues = []
    for lines in pages:
        for index in range(sentences_per_page):
            line = lines[index * len(lines) // sentences_per_page]
            quoted_words = line.split()[rng.integers(3) :][:2]
            words = [
                *rng.choice(FUNCTION_WORDS, 6),
                *quoted_words,
                *rng.choice(unrelated_words, 3),
                *rng.choice(FUNCTION_WORDS, 3),
            ]
            start = len(cues) * sentence_seconds
            end = (len(cues) + 1) * sentence_seconds
            cues.append(Cue(start, end, " ".join(words) + "."))
    return cues


def format_timestamp(seconds, decimal_separator="."):
    text = f"{int(seconds // 3600):02}:{int(seconds // 60 % 60):02}:{seconds % 60:06.3f}"
    return text.replace(".", decimal_separator)


def format_srt(cues):
    return "\n".join(
        f"{number}\n{format_timestamp(cue.start, ',')} --> {format_timestamp(cue.end, ',')}\n{cue.text}\n"
        for number, cue in enumerate(cues, 1)
    )


def format_vtt(cues):
    return "WEBVTT\n\n" + "\n".join(
        f"{format_timestamp(cue.start)} --> {format_timestamp(cue.end)}\n{cue.text}\n" for cue in cues
    )


def get_cue_labels(snippets, cues):
    """Return the page index of the snippet at the midpoint of each cue, or None where there is none."""
    midpoints = ((cue.start + cue.end) / 2 for cue in cues)
    return [
        next((snippet.page for snippet in snippets if snippet.start <= midpoint < snippet.end), None)
        for midpoint in midpoints
    ]
