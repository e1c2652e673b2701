"""The displacement of changed words, from the words around them."""

import numpy as np

from compositor.matting.alignment import Match
from compositor.matting.comparison import ComparisonParameters, estimate_shifts
from compositor.matting.elements import PageElement
from compositor.matting.evidence import Evidence, PlateEvidence

PAGE_WIDTH = 800
CHANCE_MATCH = Match(0.4, 0.1, (-5, 9))


def make_word(line_index, word_index):
    top = 100 + 40 * line_index
    left = 50 + 70 * word_index
    return PageElement(np.s_[top : top + 20, left : left + 60], True, line_index)


def make_match(shift):
    return Match(0.95, 0.9, shift)


def make_evidence(match):
    color = np.zeros(3)
    return Evidence(match, 1.0, 10.0, 10.0, 10.0, 1.0, color, color, color, color, 1.0, False, False, 255)


def estimate_word_shifts(words, matches, changed_index):
    """Return the shifts as lists. `matches` has None for an occluded word."""
    evidence = PlateEvidence([match and make_evidence(match) for match in matches], 1.0, 1.0)
    is_changed = np.arange(len(words)) == changed_index
    return estimate_shifts(words, evidence, is_changed, PAGE_WIDTH, ComparisonParameters()).tolist()


def test_estimate_shifts_follows_the_preceding_word_when_the_later_ones_have_moved():
    words = [make_word(0, index) for index in range(5)]
    matches = [make_match((2, 3)), CHANCE_MATCH, *[make_match((2, 12))] * 3]
    assert estimate_word_shifts(words, matches, 1) == [[0, 0], [2, 3], [0, 0], [0, 0], [0, 0]]


def test_estimate_shifts_follows_another_line_when_its_line_has_no_good_match():
    words = [make_word(0, 0), make_word(0, 1), make_word(0, 2), make_word(1, 2)]
    matches = [None, CHANCE_MATCH, CHANCE_MATCH, make_match((1, -2))]
    assert estimate_word_shifts(words, matches, 2)[2] == [1, -2]


def test_estimate_shifts_returns_zero_when_no_word_matches():
    words = [make_word(0, 0), make_word(0, 1)]
    assert estimate_word_shifts(words, [CHANCE_MATCH] * 2, 1) == [[0, 0], [0, 0]]
