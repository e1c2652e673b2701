import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.synthetic_transcript import generate_pages, generate_transcript, get_cue_labels

from compositor.transcript.alignment.hmm_aligner import align_transcript
from compositor.transcript.alignment.sequentialign import run_sequentialign
from compositor.transcript.alignment.snippets import select_best_sources
from compositor.transcript.cues import Cue

PAGES = generate_pages(18)
SENTENCES = generate_transcript(PAGES)
EXPECTED_LABELS = np.repeat(range(18), 6).tolist()


def compute_accuracy(labels, expected_labels):
    return np.mean([label == expected for label, expected in zip(labels, expected_labels, strict=True)])


def test_align_transcript_labels_every_sentence_when_deck_matches():
    snippets = align_transcript(PAGES, SENTENCES)
    assert get_cue_labels(snippets, SENTENCES) == EXPECTED_LABELS
    assert min(snippet.confidence for snippet in snippets) > 0.8


def test_align_transcript_finds_only_related_pages_when_deck_is_reordered_and_partly_unrelated():
    deck = PAGES[12:] + generate_pages(5, seed=5) + PAGES[:6]
    expected_labels = [deck.index(PAGES[page]) if PAGES[page] in deck else None for page in EXPECTED_LABELS]
    snippets = align_transcript(deck, SENTENCES)
    assert compute_accuracy(get_cue_labels(snippets, SENTENCES), expected_labels) > 0.95
    assert not {snippet.page for snippet in snippets} & set(range(6, 11))


def test_align_transcript_returns_no_snippet_when_deck_is_unrelated():
    assert align_transcript(generate_pages(18, seed=5), SENTENCES) == []


def test_align_transcript_matches_build_step_by_its_new_lines():
    deck = [PAGES[0], PAGES[0] + PAGES[1], PAGES[0] + PAGES[1] + PAGES[2], *PAGES[3:]]
    assert get_cue_labels(align_transcript(deck, SENTENCES), SENTENCES) == EXPECTED_LABELS


@pytest.mark.parametrize("first_code_point", [0x4E00, 0x0E01], ids=["Chinese", "Thai"])
def test_align_transcript_matches_pages_when_script_has_no_spaces(first_code_point):
    def transliterate_text(text):
        return "".join(chr(first_code_point + ord(letter) % 32) for letter in text if letter.isalpha())

    sentences = [cue._replace(text=transliterate_text(cue.text)) for cue in SENTENCES]
    snippets = align_transcript([list(map(transliterate_text, lines)) for lines in PAGES], sentences)
    assert compute_accuracy(get_cue_labels(snippets, sentences), EXPECTED_LABELS) > 0.9


def test_select_best_sources_assigns_each_page_to_transcript_that_discusses_it_most():
    transcripts = generate_transcript(PAGES[:10]), generate_transcript(PAGES[9:], sentences_per_page=16)
    snippets = select_best_sources([align_transcript(PAGES, sentences) for sentences in transcripts])
    assignments = {(snippet.page, snippet.source) for snippet in snippets}
    assert assignments == {(page, int(page >= 9)) for page in range(18)}


@given(st.lists(st.lists(st.text("ab ", max_size=6), max_size=2), min_size=1, max_size=4), st.integers(1, 5))
def test_alignment_methods_return_sorted_valid_snippets_for_any_deck(pages, sentence_count):
    sentences = [Cue(20 * index, 20 * index + 9, "ab b ?"[index:]) for index in range(sentence_count)]
    for snippets in (align_transcript(pages, sentences), run_sequentialign(pages, sentences, 33)):
        times = [time for snippet in snippets for time in (snippet.start, snippet.end)]
        assert times == sorted(times)
        assert all(0 <= snippet.page < len(pages) and 0 <= snippet.confidence <= 1 for snippet in snippets)
