import cv2
import numpy as np
from support.synthetic_lecture import FRAME_SIZE, make_placement

from compositor.analysis.features.luma_pyramid import LumaPyramid
from compositor.analysis.parameters import AnalysisParameters
from compositor.analysis.tracking.camera_motion import CameraMotionEstimator
from compositor.imaging.geometry import apply_homography


def test_estimate_motion_includes_perspective_when_wide_lens_pans():
    noise = np.random.default_rng(0).normal(0, 1, (130, 160))
    scene = np.full(FRAME_SIZE[::-1], 128, np.uint8)
    scene[170:300, 120:280] = np.clip(128 + 300 * cv2.GaussianBlur(noise, (0, 0), 2), 0, 255)
    intrinsics = np.array([[550, 0, FRAME_SIZE[0] / 2], [0, 550, FRAME_SIZE[1] / 2], [0, 0, 1]])
    estimator = CameraMotionEstimator(FRAME_SIZE, AnalysisParameters())
    initial_corners = np.array([(100, 60), (300, 60), (300, 300), (100, 300)], float)
    corners = initial_corners
    for index in range(60):
        pan = intrinsics @ cv2.Rodrigues(np.array([0, 0.007 * index, 0]))[0] @ np.linalg.inv(intrinsics)
        pyramid = LumaPyramid(cv2.warpPerspective(scene, pan, FRAME_SIZE, borderValue=128), FRAME_SIZE)
        if motion := estimator.estimate_motion(pyramid, index / 25, [make_placement(*corners)]):
            corners = apply_homography(motion.homography, corners)
    expected = apply_homography(pan, initial_corners - 0.5) + 0.5
    assert np.abs(corners - expected).max() < 1.5
