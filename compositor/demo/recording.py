"""Writing a video of the simulated room, and reading a video's frames back."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from compositor.demo.camera import FRAME_RATE, SCREEN
from compositor.demo.difficulties import Difficulties
from compositor.demo.lecturer import Lecturer
from compositor.demo.occluders import PasserBy
from compositor.demo.room_simulator import DEFAULT_EXPOSURE, RoomSimulator, SimulatedFrame
from compositor.imaging.geometry import Placement
from compositor.media.decode.video_reader import VideoReader
from compositor.media.encode.rgb_writer import write_rgb_video
from compositor.numeric.arrays import ByteImage

People = Lecturer | Sequence[Lecturer] | None


@dataclass(frozen=True)
class SimulatedRecording:
    """The simulator that made a video, and its frames before post-processing and encoding."""

    room: RoomSimulator
    frames: list[SimulatedFrame]


def get_walking_lecturer(frame_index: int) -> Lecturer:
    """Return a lecturer who walks back and forth in front of SCREEN."""
    return Lecturer(0.62 + 0.14 * np.sin(frame_index / 9), arm=0.5 + 0.4 * np.sin(frame_index / 4))


def simulate_recording(
    path: Path,
    pages_by_frame: Sequence[Sequence[ByteImage | None]],
    screens: Sequence[Placement] = (SCREEN,),
    lecturer: Callable[[int], People] = get_walking_lecturer,
    exposure: Callable[[int], float] = lambda frame_index: DEFAULT_EXPOSURE,
    postprocess: Callable[[int, ByteImage], ByteImage] | None = None,
    frame_rate: int = FRAME_RATE,
    difficulties: Difficulties | None = None,
    passer_by: Callable[[int], PasserBy | None] = lambda frame_index: None,
    seed: int = 0,
) -> SimulatedRecording:
    """Simulate a room with `screens`, write its video to `path`, and return its frames with ground truth.

    Each item of `pages_by_frame` has an RGB page for each screen, or None if its projector is off. The
    callables take the frame index. `postprocess` also takes the simulated RGB image, and returns the image to
    encode. `exposure` returns a gain on linear light. `seed` selects the sensor noise.
    """
    room = RoomSimulator(screens, seed, difficulties)
    frames = []
    for index, pages in enumerate(pages_by_frame):
        if index == 0 or list(map(id, pages)) != list(map(id, pages_by_frame[index - 1])):
            projector_light = room.project_pages(pages)
        frames.append(room.capture_frame(projector_light, lecturer(index), exposure(index), passer_by(index)))
    images = (
        postprocess(index, frame.image) if postprocess else frame.image for index, frame in enumerate(frames)
    )
    write_rgb_video(path, images, room.frame_size, frame_rate)
    return SimulatedRecording(room, frames)


def read_frames(path: Path) -> Iterator[tuple[float, ByteImage]]:
    """Yield the time in seconds and the upright RGB image of each frame."""
    video = VideoReader(path)
    for frame in video.read_frames():
        yuv = cv2.merge([cv2.resize(plane, video.size) for plane in frame.get_planes()])
        yield frame.time, cv2.transform(yuv, video.color_space.yuv_to_rgb)
