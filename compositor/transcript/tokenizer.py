"""Tokenization, normalization and stemming of text in any language, without a dictionary."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

STEM_LENGTH = 5  # Truncating words to this many letters matches as well as an English stemmer does.
IDEOGRAPH_NGRAM_LENGTH = 2
UNSPACED_ALPHABET_NGRAM_LENGTH = 3

# Character ranges of the scripts that are written without spaces between words.
IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"  # Including kana.
UNSPACED_ALPHABETS = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Burmese and Khmer.
TOKEN_PATTERN = re.compile(
    f"([{IDEOGRAPHS}]+)|([{UNSPACED_ALPHABETS}]+)|([^\\W\\d_{IDEOGRAPHS}{UNSPACED_ALPHABETS}]+|\\d+)"
)
IDEOGRAPH_SPACE_PATTERN = re.compile(f"(?<=[{IDEOGRAPHS}]) (?=[{IDEOGRAPHS}])")
IGNORED_UNICODE_CATEGORIES = ("Mn", "Mc", "Cf")  # Combining marks and format characters.


def tokenize_text(text: str) -> list[str]:
    """Return the terms of `text` in order: word stems, or character n-grams in scripts without spaces."""
    normalized_text = "".join(map(_normalize_character, join_lines([text])))
    terms = []
    for ideographs, unspaced_letters, word in TOKEN_PATTERN.findall(normalized_text):
        if word:
            terms.append(word[:STEM_LENGTH])
        elif ideographs:
            terms += _split_into_ngrams(ideographs, IDEOGRAPH_NGRAM_LENGTH)
        else:
            terms += _split_into_ngrams(unspaced_letters, UNSPACED_ALPHABET_NGRAM_LENGTH)
    return terms


def join_lines(lines: Iterable[str]) -> str:
    """Join `lines` with single spaces, omitting those that subtitles and OCR put between ideographs."""
    return IDEOGRAPH_SPACE_PATTERN.sub("", " ".join(" ".join(lines).split()))


def _split_into_ngrams(characters: str, length: int) -> list[str]:
    """Return all substrings of `length`, or `characters` itself if it is shorter."""
    return [characters[start : start + length] for start in range(max(1, len(characters) - length + 1))]


@lru_cache(1 << 16)
def _normalize_character(character: str) -> str:
    """Remove case and diacritics, on which slides, typists and speech recognizers disagree."""
    decomposed = unicodedata.normalize("NFKD", character).casefold()
    return "".join(
        component
        for component in decomposed
        if unicodedata.category(component) not in IGNORED_UNICODE_CATEGORIES
    )
