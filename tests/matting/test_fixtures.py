"""Detection of static occluders."""

import numpy as np

from compositor.matting.fixtures import FixtureParameters, detect_fixtures
from compositor.matting.observation import Observation


def test_detect_fixtures_ignores_a_lecturer_who_is_there_on_most_pages():
    def observe_figure(left):
        occluded = np.zeros((60, 100), bool)
        occluded[30:, left : left + 24] = True
        camera = np.where(occluded[..., None], np.float32(40), np.full((60, 100, 3), 160, np.float32))
        visible = np.ones_like(occluded)
        return Observation(True, camera, occluded, visible, camera, camera / 160 - 1, visible)

    assert len(detect_fixtures([observe_figure(30)] * 5, FixtureParameters())) == 1
    assert detect_fixtures([*[observe_figure(30)] * 4, observe_figure(42)], FixtureParameters()) == ()
