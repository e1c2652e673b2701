from types import SimpleNamespace

import numpy as np
import pytest

from compositor.analysis.parameters import AnalysisParameters
from compositor.analysis.sampling.frame_table import FrameTable
from compositor.analysis.sampling.sample_store import FrameSample
from compositor.analysis.timeline import span_builder
from compositor.analysis.timeline.page_labeling import PageLabel
from compositor.analysis.timeline.span_builder import LabeledSample, SpanBuilder
from compositor.analysis.timeline.transitions import Transition

CUT = Transition(10, 10)
DECODED_TRANSITION = Transition(9, 14)


@pytest.mark.parametrize(("next_cell_count", "expected"), [(0, CUT), (3, CUT), (90, DECODED_TRANSITION)])
def test_locate_run_transition_returns_cut_only_when_change_is_isolated(
    monkeypatch, next_cell_count, expected
):
    monkeypatch.setattr(span_builder, "locate_transition", lambda *_: DECODED_TRANSITION)
    database = SimpleNamespace(lumas=np.zeros((2, 240, 320), np.uint8))
    frame_table = FrameTable([index / 25 for index in range(41)], [], [])
    builder = SpanBuilder(None, frame_table, database, AnalysisParameters())
    run = [LabeledSample(FrameSample(0, 9, None), PageLabel(0, None, 1))]
    next_run = [
        LabeledSample(FrameSample(10, 10, None), PageLabel(1, None, 1, abrupt_cell_count=100)),
        LabeledSample(FrameSample(11, 39, None), PageLabel(1, None, 1, abrupt_cell_count=next_cell_count)),
    ]
    assert builder.locate_run_transition(run, next_run, 0) == expected
