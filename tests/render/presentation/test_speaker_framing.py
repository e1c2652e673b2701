"""The automatic speaker crop."""

import numpy as np
import pytest

from compositor.render.presentation.speaker_detection import SpeakerDetection
from compositor.render.presentation.speaker_framing import compute_speaker_framing


def test_speaker_framing_is_static_until_speaker_leaves_dead_zone():
    speaker_xs = [0.3 + 0.02 * (-1) ** index for index in range(20)] + [0.7] * 20
    detections = [SpeakerDetection(time, x, 0.4, 0.3, 16 / 9) for time, x in enumerate(speaker_xs)]
    framing = compute_speaker_framing(detections)
    centers = [framing.get_center_x(frame_index / 25) for frame_index in range(1000)]
    assert np.ptp(centers[:400]) == 0
    assert centers[-1] == pytest.approx(0.7)
    assert 0 <= np.diff(centers).min() <= np.diff(centers).max() < 0.015
