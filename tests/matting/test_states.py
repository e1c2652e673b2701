"""Classification of page elements, and inference of the states of occluded ones."""

import numpy as np

from compositor.matting.alignment import Match
from compositor.matting.elements import PageElement
from compositor.matting.evidence import Evidence, PlateEvidence
from compositor.matting.states import State, StateParameters, classify_elements, infer_unknown_states


def test_infer_unknown_states_keeps_the_last_state_and_follows_the_line():
    boxes = np.s_[10:20, 10:50], np.s_[40:50, 10:50], np.s_[40:50, 60:90], np.s_[10:20, 60:90]
    elements = [PageElement(box, True, group) for box, group in zip(boxes, (0, 1, 1, 0), strict=True)]
    shown = State.SHOWN
    hidden = State.HIDDEN
    unknown = State.UNKNOWN
    history = [
        [shown, hidden, unknown, unknown],
        [unknown, unknown, unknown, unknown],
        [shown, shown, shown, shown],
    ]
    is_hidden = infer_unknown_states(elements, np.array(history, np.uint8), 400, StateParameters()) == hidden
    assert is_hidden.tolist() == [[False, True, True, False], [False, True, True, False], [False] * 4]


def classify_lines(*lines):
    """Return the set of states in each line of six words, given its correlation, gain and ink ratio."""
    elements = []
    evidence = []
    for line_index, (correlation, gain, ink_ratio) in enumerate(lines):
        top = 100 + 50 * line_index
        for left in range(50, 470, 70):
            elements.append(PageElement(np.s_[top : top + 20, left : left + 60], True, line_index))
            evidence.append(
                Evidence(
                    match=Match(correlation, correlation - 0.1, (0, 0)),
                    balance=1.0,
                    expected_amplitude=5.0,
                    expected_pattern=5.0,
                    observed_pattern=5.0 * gain,
                    noise_pattern=0.2,
                    color_error=np.zeros(3),
                    content_color=np.array([-4.0, 0, 0]),
                    page_content_rgb=np.full(3, -25.0),
                    screen_content_rgb=np.full(3, -25.0 * ink_ratio),
                    glare=1.0,
                    is_peripheral=False,
                    is_clipped=False,
                    page_contrast=255,
                )
            )
    states = classify_elements(elements, PlateEvidence(evidence, 0.2, 1.0), 800, StateParameters())
    return [set(line) for line in states.reshape(len(lines), -1).tolist()]


def test_classify_elements_hides_line_without_ink_when_background_texture_matches_by_chance():
    assert classify_lines((0.9, 1, 1), (0.55, 0.7, 0.15)) == [{State.SHOWN}, {State.HIDDEN}]


def test_classify_elements_reports_other_words_when_line_has_ink_and_detail():
    assert classify_lines((0.9, 1, 1), (0.3, 1, 1)) == [{State.SHOWN}, {State.CHANGED}]


def test_classify_elements_keeps_the_deck_when_screen_is_defocused():
    states = set.union(*classify_lines(*[(0.3, 0.2, 1)] * 3, (0.7, 0.4, 1)))
    assert states <= {State.UNKNOWN, State.UNRESOLVED, State.SHOWN}
