from hypothesis import given
from hypothesis import strategies as st

from compositor.transcript.cues import Cue, segment_sentences


def list_sorted_characters(cues):
    return sorted("".join(cue.text for cue in cues).replace(" ", ""))


def test_segment_sentences_splits_at_terminators_and_long_pauses():
    cues = [
        Cue(0, 2, "One and"),
        Cue(2, 4, "two. Also"),
        Cue(4, 6, "three."),
        Cue(20, 21, "no stop"),
        Cue(30, 31, "end"),
    ]
    assert segment_sentences(cues) == [(0, 3, "One and two."), (3, 6, "Also three."), cues[3], cues[4]]


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 20), st.text("ab .", min_size=1))))
def test_segment_sentences_keeps_every_character_and_never_overlaps(rows):
    cues = [Cue(start, start + duration, text) for start, duration, text in rows]
    sentences = segment_sentences(cues)
    assert list_sorted_characters(sentences) == list_sorted_characters(cues)
    times = [time for sentence in sentences for time in (sentence.start, sentence.end)]
    assert times == sorted(times)
