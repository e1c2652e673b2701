from itertools import product

import numpy as np
from support.media_fixtures import write_recording

from compositor.media.decode.video_reader import VideoReader
from compositor.render.presentation.layouts import LayoutCanvas

PAGE_VALUE = 235


def test_layout_shows_speaker_without_covering_page(tmp_path):
    video = VideoReader(write_recording(tmp_path / "talk.mp4", [np.full((64, 96, 3), 128, np.uint8)]))
    (frame,) = video.read_frames()
    for layout, size, aspect_ratio in product(
        ("picture-in-picture", "side-by-side"), ((256, 144), (854, 480)), (3 / 4, 4 / 3, 16 / 10, 16 / 9, 4)
    ):
        canvas = LayoutCanvas(layout, size, video, None)
        area = canvas.get_page_area(aspect_ratio)
        page = [np.full((area.height // n, area.width // n), PAGE_VALUE, np.uint8) for n in (1, 2, 2)]
        output = canvas.compose_page(frame, page, area)
        assert all((plane == PAGE_VALUE).all() for plane in area.crop_frame(output))
        assert (output.get_planes()[0] == frame.get_planes()[0][0, 0]).mean() > 0.04
