"""The recording that the tests of deck formats share."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from support.synthetic_lecture import (
    FRAME_RATE,
    compute_pixel_distance,
    decode_rgb_frames,
    erode_mask,
    generate_contents,
    get_no_lecturer,
    hold_pages,
    make_deck,
    simulate_recording,
)

from compositor.deck.generator import SlideContent
from compositor.demo.room_simulator import RoomSimulator


@dataclass(frozen=True)
class SlideShow:
    """A recording of an empty room that shows the pages at `shown_indices`, each for `frames_per_slide`."""

    video_path: Path
    deck_path: Path
    contents: list[SlideContent]
    page_images: list[np.ndarray]
    shown_indices: tuple[int, ...]
    frames_per_slide: int
    room: RoomSimulator

    def assert_second_slide_is_composited(self, output_path):
        """Assert that the output has the sharp slide on the screen, and is unchanged outside the screen."""
        page_image = self.page_images[self.shown_indices[1]]
        output_image = decode_rgb_frames(output_path)[self.frames_per_slide + 5]
        screen_mask = self.room.warp_page(0, np.full_like(page_image, 255))[..., 0] > 127

        page_error = compute_pixel_distance(output_image, self.room.warp_page(0, page_image))
        assert page_error[erode_mask(screen_mask, 3)].mean() < 4
        camera_image = self.room.capture_frame(self.room.project_pages([page_image])).image
        camera_error = compute_pixel_distance(output_image, camera_image)
        assert camera_error[erode_mask(~screen_mask, 5)].max() < 25


@pytest.fixture(scope="session")
def slide_show(tmp_path_factory):
    """Pages 2, 3 and 5 of a six-page deck, for two seconds each, so that each is a chapter."""
    directory = tmp_path_factory.mktemp("slide_show")
    video_path = directory / "talk.mp4"
    deck_path = directory / "deck.pdf"
    contents = generate_contents(6)
    page_images = make_deck(deck_path, contents)
    shown_indices = (1, 2, 4)
    frames_per_slide = 2 * FRAME_RATE
    pages_by_frame = hold_pages(*((frames_per_slide, page_images[index]) for index in shown_indices))
    room = simulate_recording(video_path, pages_by_frame, lecturer=get_no_lecturer).room
    return SlideShow(video_path, deck_path, contents, page_images, shown_indices, frames_per_slide, room)
