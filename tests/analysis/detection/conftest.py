import numpy as np
import pytest
from support.synthetic_lecture import FRAME_SIZE

from compositor.analysis.features.luma_pyramid import LumaPyramid
from compositor.demo.room_simulator import RoomSimulator
from compositor.imaging.color import compute_luma


@pytest.fixture
def capture_luma():
    """Return a function that simulates one frame of `screens` that show `pages`, as a `LumaPyramid`."""

    def capture(screens, pages, lecturer=None):
        room = RoomSimulator(screens)
        image = room.capture_frame(room.project_pages(pages), lecturer).image
        return LumaPyramid(compute_luma(image.astype(np.float32)).astype(np.uint8), FRAME_SIZE)

    return capture
