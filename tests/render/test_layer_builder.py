"""Layer construction that needs no video or deck."""

from types import SimpleNamespace

import pytest

from compositor.imaging.color import ColorSpace
from compositor.matting.source import ShotTable
from compositor.plan.issues import IssueKind
from compositor.plan.model import Position, Screen, Slide, Span
from compositor.render.layer_builder import LayerBuilder


@pytest.mark.parametrize("path", [(), ((0.0,) * 9,)], ids=["static", "moving"])
def test_build_layer_rejects_page_when_only_black_border_contains_it(path):
    video = SimpleNamespace(size=(320, 100), color_space=ColorSpace())
    plates = SimpleNamespace(video=video, decks=None, shots=ShotTable(active_area=(60, 0, 260, 100)))
    position = Position(((-60, 20), (40, 20), (40, 80), (-60, 80)), path=path)
    screen = Screen((Span(0, 1, "slide", Slide(1, 1), position),))

    result = LayerBuilder(plates, 0, screen).build_layer(SimpleNamespace(time=0.0))

    assert result.layer is None
    assert result.rejection == IssueKind.OUT_OF_FRAME
