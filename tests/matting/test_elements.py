"""Division of a page into elements."""

import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from support.synthetic_lecture import generate_contents, make_deck

from compositor.deck.collection import DeckCollection
from compositor.matting.elements import convert_to_box, convert_to_crop, find_component_boxes, find_elements
from compositor.plan.model import Slide


@given(arrays(bool, (9, 14)))
def test_find_component_boxes_matches_opencv_statistics(mask):
    _, expected_labels, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    labels, boxes = find_component_boxes(mask)
    assert np.array_equal(labels, expected_labels)
    assert boxes == [
        np.s_[top : top + height, left : left + width] for left, top, width, height, _ in statistics[1:]
    ]


@given(st.integers(0, 700), st.integers(0, 900), st.integers(1, 80), st.integers(1, 140))
def test_convert_to_box_inverts_convert_to_crop(top, left, height, width):
    box = np.s_[top : top + height, left : left + width]
    shape = 780, 1040, 3
    assert convert_to_box(convert_to_crop(box, shape), shape) == box


def test_find_elements_groups_the_words_of_a_line_with_or_without_a_text_layer(tmp_path):
    (content,) = generate_contents(1)
    (page,) = make_deck(tmp_path / "deck.pdf", [content])
    for word_boxes in (DeckCollection([tmp_path / "deck.pdf"]).find_word_boxes(Slide(1, 1)), []):
        words = [element for element in find_elements(page, word_boxes) if element.is_text]
        bullet_lines = {
            element.group for element in words if 130 < element.box[0].start < 330 and element.width > 30
        }
        assert len(bullet_lines) == len(content.bullets)
