import cv2
import numpy as np
import pytest

from compositor.analysis.parameters import AnalysisParameters
from compositor.analysis.sampling.frame_sampler import FrameSampler
from compositor.analysis.sampling.shot_detection import ShotDetector


@pytest.mark.parametrize(("drift_pixels", "expected"), [(0.0, False), (0.015, True)])
def test_shot_detector_reports_move_in_noisy_image_only_when_camera_drifts(drift_pixels, expected):
    random = np.random.default_rng(0)
    scene = 60 + 40 * cv2.GaussianBlur(random.normal(0, 1, (270, 480)).astype(np.float32), (0, 0), 3)
    times = [index / 15 for index in range(120)]
    parameters = AnalysisParameters()
    samples = []
    sampler = FrameSampler(parameters.sampling, lambda sample, _: samples.append(sample))
    detector = ShotDetector(parameters)
    for index, time in enumerate(times):
        shift = np.float32([[1, 0, drift_pixels * index], [0, 1, 0]])
        image = cv2.warpAffine(scene, shift, (480, 270), borderMode=cv2.BORDER_REFLECT)
        image += random.normal(0, 1.5, image.shape).astype(np.float32)
        detector.add_frame(sampler.add_frame(index, time, None, image))
    sampler.flush()
    assert any(shot.is_moving for shot in detector.build_shots(times, samples)) == expected
