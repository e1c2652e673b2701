from types import SimpleNamespace

import numpy as np

from compositor.matting.camouflage import CamouflageParameters, find_camouflaged_body

CLOTHES = (55, 48, 55)


def find_hidden_cells(fill_color, person_box):
    """Return the result for a person at `person_box`, with a fill in rows 10 to 69 and columns 10 to 79."""
    plate = np.full((110, 150, 3), 160, np.float32)
    plate[10:70, 10:80] = fill_color
    camera = plate.copy()
    camera[person_box] = CLOTHES
    magnitude = np.abs(camera - plate).max(2)
    comparison = SimpleNamespace(
        visible=np.ones((110, 150), bool),
        camera=camera,
        plate=plate,
        blank=np.full_like(plate, 160),
        from_plate=SimpleNamespace(magnitude=magnitude),
    )
    return find_camouflaged_body(comparison, magnitude > 15, 150, CamouflageParameters())


def test_find_camouflaged_body_continues_outline_when_fill_has_body_color():
    hidden = find_hidden_cells((50, 50, 48), np.s_[30:, 74:100])
    assert hidden[36:70, 74:80].all()
    assert not hidden[:, :62].any()
    assert not hidden[:22].any()


def test_find_camouflaged_body_adds_nothing_when_fill_has_other_color():
    assert not find_hidden_cells((60, 60, 100), np.s_[30:, 74:100]).any()


def test_find_camouflaged_body_adds_nothing_when_body_is_apart_from_fill():
    assert not find_hidden_cells((50, 50, 48), np.s_[30:, 90:115]).any()
