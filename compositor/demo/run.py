"""The `demo` command: simulate a lecture, enhance it, and save one frame before and after."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from compositor.api import enhance
from compositor.core.errors import OutputError
from compositor.core.output_files import require_available, stage_outputs
from compositor.core.progress import ProgressCallback, Stage, ignore_progress
from compositor.deck.collection import DeckCollection
from compositor.deck.generator import SlideContent, write_deck
from compositor.demo.lecturer import Lecturer
from compositor.demo.room_simulator import RoomSimulator
from compositor.imaging.geometry import Placement
from compositor.jobs.enhance import Result
from compositor.media.decode.video_reader import VideoReader
from compositor.media.encode.rgb_writer import write_rgb_video
from compositor.numeric.arrays import ByteImage

FRAME_SIZE = (854, 480)
FRAME_RATE = 20
SECONDS_PER_PAGE = 2.5
PROJECTOR_RESOLUTION = (1280, 800)
COMPARISON_TIME_SECONDS = 6.2  # Of the frame in before-after.png.
LABEL_ORIGIN_PX = (16, FRAME_SIZE[1] - 18)
SCREEN = Placement(np.array([[150.0, 38.0], [715.0, 62.0], [706.0, 385.0], [156.0, 402.0]]), FRAME_SIZE)
FIRST_SLIDE_BULLETS = ("The room lights stay on", "The projector has a tint", "The camera is far away")
PAGES = (
    SlideContent("Why filmed slides look bad", FIRST_SLIDE_BULLETS[:2]),
    SlideContent("Why filmed slides look bad", FIRST_SLIDE_BULLETS),
    SlideContent(
        "What the PDF still knows", ("Every letter, at any size", "Its own colours"), (0.35, 0.6, 0.8, 0.95)
    ),
    SlideContent("What only the camera knows", ("Which page was shown when", "Who stood in front of it")),
    SlideContent("Putting the two together", ("Find the screen", "Name the page", "Keep the lecturer")),
)


def run_demo(
    folder: str | Path = "demo", *, overwrite: bool = False, progress: ProgressCallback = ignore_progress
) -> Result:
    """Write a deck, a simulated lecture, the enhanced video, its plan and before-after.png into `folder`.

    Raises:
        OutputError: The directory cannot be created, or a file exists and `overwrite` is false.
    """
    output_directory = Path(folder)
    deck_path = output_directory / "deck.pdf"
    lecture_path = output_directory / "lecture.mp4"
    enhanced_path = output_directory / "enhanced.mp4"
    plan_path = output_directory / "enhanced.plan.json"
    comparison_path = output_directory / "before-after.png"
    output_paths = [deck_path, lecture_path, enhanced_path, plan_path, comparison_path]
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(
            f"cannot create the directory {output_directory} ({error.strerror}): choose another with -o"
        ) from error
    require_available(output_paths, (), overwrite)

    with stage_outputs([deck_path], (), overwrite) as temporary_paths:
        write_deck(temporary_paths[deck_path], PAGES)
    with stage_outputs([lecture_path], (), overwrite) as temporary_paths:
        images = _simulate_lecture(DeckCollection([deck_path]), progress)
        write_rgb_video(temporary_paths[lecture_path], images, FRAME_SIZE, FRAME_RATE)
    result = enhance(lecture_path, deck_path, enhanced_path, overwrite=overwrite, progress=progress)
    with stage_outputs([comparison_path], (), overwrite) as temporary_paths:
        before = _read_labeled_frame(lecture_path, "Before")
        after = _read_labeled_frame(enhanced_path, "After")
        _, png = cv2.imencode(".png", np.hstack([before, after])[..., ::-1])
        temporary_paths[comparison_path].write_bytes(png.tobytes())
    return replace(result, written=tuple(output_paths))


def _simulate_lecture(decks: DeckCollection, progress: ProgressCallback) -> Iterator[ByteImage]:
    """Yield the RGB frames of a lecture that shows each page of `decks` for SECONDS_PER_PAGE."""
    room = RoomSimulator([SCREEN])
    frames_per_page = round(SECONDS_PER_PAGE * FRAME_RATE)
    for page_index in range(len(decks)):
        projector_light = room.project_pages([decks.rasterize(page_index, PROJECTOR_RESOLUTION)])
        for frame_index in range(page_index * frames_per_page, (page_index + 1) * frames_per_page):
            time = frame_index / FRAME_RATE
            lecturer = Lecturer(0.72 - 0.2 * np.sin(0.25 * time), arm=0.5 + 0.4 * np.sin(1.3 * time))
            progress(Stage.SIMULATING, (frame_index + 1) / (len(decks) * frames_per_page))
            yield room.capture_frame(projector_light, lecturer).image


def _read_labeled_frame(video_path: Path, label: str) -> ByteImage:
    """Return the RGB frame at COMPARISON_TIME_SECONDS, with `label` drawn in its bottom left corner."""
    video = VideoReader(video_path)
    with closing(video.read_frames(COMPARISON_TIME_SECONDS)) as frames:
        image = cv2.transform(next(frames).to_yuv444(FRAME_SIZE), video.color_space.yuv_to_rgb)
    return cv2.putText(image, label, LABEL_ORIGIN_PX, cv2.FONT_HERSHEY_SIMPLEX, 1, (255,) * 3, 2, cv2.LINE_AA)
