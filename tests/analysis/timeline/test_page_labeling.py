import numpy as np
import pytest

from compositor.analysis.parameters import AnalysisParameters
from compositor.analysis.recognition.page_matcher import PageMatchScores
from compositor.analysis.timeline.page_labeling import ScreenObservation, decode_page_sequence


def make_scores(*page_scores, inlier_ratio=1.0):
    is_accepted = inlier_ratio >= 0.5
    return PageMatchScores(
        log_likelihood_ratios=dict(enumerate(page_scores)),
        page=int(np.argmax(page_scores)),
        inlier_ratio=inlier_ratio,
        inlier_count=99.0,
        inlier_points=np.empty((0, 2)),
        is_accepted=is_accepted,
        is_verified=is_accepted,
    )


@pytest.mark.parametrize(
    ("later_score", "expected"),
    [pytest.param(1200, [1] * 6, id="reveal"), pytest.param(1000, [0, 0, 0, 1, 1, 1], id="build step")],
)
def test_decode_page_sequence_replaces_old_page_only_when_change_raises_its_score(later_score, expected):
    all_scores = [make_scores(1000, 992)] * 3 + [make_scores(later_score, 1400)] * 3
    observations = [
        ScreenObservation(None, scores, abrupt_cell_count=int(index == 3))
        for index, scores in enumerate(all_scores)
    ]
    assert [label.page for label in decode_page_sequence(observations, 2, AnalysisParameters())] == expected


@pytest.mark.parametrize(("is_corroborated", "expected"), [(False, None), (True, 0)])
def test_decode_page_sequence_accepts_weak_match_only_when_corroborated(is_corroborated, expected):
    observation = ScreenObservation(
        None, make_scores(500.0, inlier_ratio=0.42), is_corroborated=is_corroborated
    )
    labels = decode_page_sequence([observation] * 4, 1, AnalysisParameters())
    assert [label.page for label in labels] == [expected] * 4
