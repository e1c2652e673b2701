"""Rasterization of page textures."""

import numpy as np
import pymupdf
import pytest
from support.media_fixtures import generate_numbered_frames, write_recording

from compositor.deck.collection import DeckCollection
from compositor.imaging.color import ColorSpace
from compositor.media.decode.video_reader import VideoReader
from compositor.plan.model import Slide
from compositor.render.warping.page_texture import PageTexture, load_page_texture


def test_load_page_texture_keeps_embedded_image_size_within_one_pixel(tmp_path):
    document = pymupdf.open()
    black_image = pymupdf.Pixmap(pymupdf.csGRAY, 64, 64, bytes(64 * 64), False)
    document.new_page(width=100, height=100).insert_image((20.9, 20.9, 60.1, 60.1), pixmap=black_image)
    document.save(tmp_path / "deck.pdf")
    decks = DeckCollection([tmp_path / "deck.pdf"])
    texture = load_page_texture(decks, ColorSpace(), Slide(1, 1), (100, 100))
    black_area = (1 - texture.rgb[..., 0] / 255).sum()
    assert abs(np.sqrt(black_area) - 39.2) < 1


@pytest.mark.parametrize(
    ("primaries", "transfer", "expected_red"),
    [
        pytest.param(1, 1, (255, 0, 0), id="BT.709"),
        pytest.param(9, 14, (210, 84, 46), id="BT.2020"),  # The matrix of ITU-R BT.2087, at gamma 2.4.
        pytest.param(12, 13, (234, 51, 35), id="Display P3"),
    ],
)
def test_page_texture_is_converted_to_gamut_of_video(tmp_path, primaries, transfer, expected_red):
    path = write_recording(
        tmp_path / "in.mp4", generate_numbered_frames(1), color_primaries=primaries, color_trc=transfer
    )
    color_space = VideoReader(path).color_space

    for page_color, expected in [((255, 0, 0), expected_red), ((90, 90, 90), (90, 90, 90))]:
        texture = PageTexture.from_rgb(np.full((8, 8, 3), page_color, np.uint8), color_space)
        video_color = color_space.yuv_to_rgb @ [*(plane[0, 0] for plane in texture.planes), 1]
        assert video_color == pytest.approx(expected, abs=2)
        assert color_space.convert_to_srgb(np.float32([[expected]]))[0, 0, 0] == pytest.approx(
            page_color[0], abs=1
        )
