"""Detection of black borders."""

import numpy as np

from compositor.matting.borders import BorderParameters, _measure_border


def test_measure_border_ignores_a_dark_room():
    assert _measure_border(np.linspace(0, 200, 300), BorderParameters()) == 0
    assert _measure_border(np.r_[np.zeros(6), 20, np.full(50, 200)], BorderParameters()) == 7
