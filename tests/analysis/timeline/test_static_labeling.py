import pytest

from compositor.analysis.parameters.timeline import LabelingParameters
from compositor.analysis.timeline.page_labeling import PageLabel
from compositor.analysis.timeline.static_labeling import find_mirrored_pages


def make_labels(pages):
    return {sample_id: PageLabel(page, None, 1.0) for sample_id, page in enumerate(pages)}


@pytest.mark.parametrize(("other_pages", "expected"), [([0, 1, 2], {0: 0, 1: 1, 2: 2}), ([0, 0, 2], {})])
def test_find_mirrored_pages_returns_pages_only_when_signals_are_equal(other_pages, expected):
    labels = make_labels([0, 1, None])
    min_fraction = LabelingParameters().min_same_signal_fraction
    assert find_mirrored_pages(labels, [labels, make_labels(other_pages)], min_fraction) == expected
