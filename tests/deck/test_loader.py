"""Directories of images as decks."""

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from compositor import InputError, analyze, render_plan
from compositor.deck.collection import DeckCollection
from compositor.plan.model import Slide


def test_image_directory_is_deck_in_numeric_order(slide_show, tmp_path):
    directory = tmp_path / "slides"
    directory.mkdir()
    for number, image in enumerate(slide_show.page_images, 7):
        cv2.imwrite(str(directory / f"Slide{number}.{'PNG' if number % 2 else 'jpg'}"), image[..., ::-1])
    for ignored_name in ("Thumbs.db", "._Slide7.PNG"):
        (directory / ignored_name).write_bytes(b"not an image")
    plan_path = tmp_path / "plan.json"

    plan = analyze(slide_show.video_path, directory, plan_path).plan
    assert [span.slide.page for span in plan.screens[0].spans] == [2, 3, 5]
    render_plan(plan_path, tmp_path / "out.mp4")
    slide_show.assert_second_slide_is_composited(tmp_path / "out.mp4")

    (directory / "Slide12.jpg").write_bytes(b"damaged")
    with pytest.raises(InputError, match="not the file"):
        render_plan(plan_path, tmp_path / "rerendered.mp4")
    with pytest.raises(InputError, match=r"Slide12\.jpg"):
        analyze(slide_show.video_path, directory)


@pytest.mark.parametrize("suffix", ["webp", "avif"])
def test_image_directory_decodes_upright_image_on_white(tmp_path, suffix):
    pixels = np.zeros((64, 32, 4), np.uint8)
    pixels[:32] = (200, 30, 30, 255)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # The stored top is displayed on the right.
    Image.fromarray(pixels).save(tmp_path / f"1.{suffix}", exif=exif.tobytes())
    (tmp_path / f"2.{suffix}").write_bytes(b"damaged")
    decks = DeckCollection([tmp_path])

    image = decks.rasterize(Slide(1, 1), (64, 32))

    assert decks.get_aspect_ratio(Slide(1, 1)) == 2
    np.testing.assert_allclose(image[16, [8, 56]], [(255, 255, 255), (200, 30, 30)], atol=6)
    with pytest.raises(InputError, match=f"cannot read the image .*2.{suffix}"):
        decks.rasterize(Slide(1, 2), (64, 32))
