"""The `demo` command."""

import cv2
import numpy as np

from compositor.cli.main import main


def test_demo_image_shows_brighter_slide_after_enhancement(tmp_path):
    assert main(["demo", "-o", str(tmp_path / "demo")]) == 0
    comparison = cv2.imread(str(tmp_path / "demo/before-after.png"))
    assert len(comparison) == 480
    before, after = np.hsplit(comparison, 2)
    slide_region = np.s_[100:200, 450:650]
    assert after[slide_region].mean() > before[slide_region].mean() + 50
