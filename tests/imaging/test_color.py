import numpy as np

from compositor.imaging.color import ColorSpace


def test_rgb_to_yuv_gives_standard_code_values_for_red():
    red = np.array([255, 0, 0, 1])
    bt709 = ColorSpace()
    bt601 = ColorSpace(0.299, 0.114)
    full_range_bt601 = ColorSpace(0.299, 0.114, full_range=True)
    assert np.rint(bt709.rgb_to_yuv @ red).tolist() == [63, 102, 240]
    assert np.rint(bt601.rgb_to_yuv @ red).tolist() == [81, 90, 240]
    assert np.allclose(full_range_bt601.rgb_to_yuv @ red, [76.2, 85, 255.5], atol=0.1)
