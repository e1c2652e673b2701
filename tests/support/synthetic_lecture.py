"""Simulated lectures with ground truth, and helpers that compare plans and outputs with it.

The simulator is in `compositor.demo`, so that the benchmarks share it. Its common names are exported here.
"""

from dataclasses import replace
from itertools import groupby

import av
import cv2
import numpy as np

from compositor.core.input_files import compute_fingerprint
from compositor.deck.collection import DeckCollection
from compositor.demo.camera import FRAME_RATE as FRAME_RATE
from compositor.demo.camera import FRAME_SIZE as FRAME_SIZE
from compositor.demo.camera import SCREEN as SCREEN
from compositor.demo.camera import MovingCamera as MovingCamera
from compositor.demo.camera import get_handheld_pose as get_handheld_pose
from compositor.demo.metrics import erode_mask as erode_mask
from compositor.demo.recording import get_walking_lecturer as get_walking_lecturer
from compositor.demo.recording import simulate_recording as simulate_recording
from compositor.demo.slides import generate_contents as generate_contents
from compositor.demo.slides import make_deck as make_deck
from compositor.imaging.geometry import Placement
from compositor.matting.source import PlateSource, ShotTable
from compositor.media.decode.video_reader import VideoReader
from compositor.media.encode.rgb_writer import write_rgb_video
from compositor.plan.model import DeckFile, Plan, Position, Screen, Slide, Span, VideoFile
from compositor.render.random_access import LayeredFrameReader


def make_placement(*corners, lens=0.0, size=FRAME_SIZE):
    """Return the placement with four (x, y) `corners` in pixels, clockwise from the top left."""
    return Placement(np.array(corners, float), size, lens)


def make_build_steps(content):
    """Return the builds of the slide `content`, each with one more bullet than the previous."""
    return [replace(content, bullets=content.bullets[: index + 1]) for index in range(len(content.bullets))]


def get_no_lecturer(frame_index):
    """Return None. Pass this as `lecturer` to `simulate_recording` for an empty room."""
    return None


def hold_pages(*holds):
    """Return `pages_by_frame` for `simulate_recording`. A hold is (frame_count, one page per screen...)."""
    return [pages for frame_count, *pages in holds for _ in range(frame_count)]


def make_dissolve(first, second, frame_count):
    """Return `pages_by_frame` for a linear dissolve between two page images, without its end points."""
    weights = np.arange(1, frame_count + 1) / (frame_count + 1)
    return [[cv2.addWeighted(first, 1 - weight, second, weight, 0)] for weight in weights]


def decode_rgb_frames(path):
    """Return every frame of the video at `path` as uint8 (h, w, 3) RGB, independently of `VideoReader`."""
    with av.open(str(path)) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


def get_spans_by_frame(plan, frame_count, screen_index=0, frame_rate=FRAME_RATE):
    """Return the span of each of the first `frame_count` frames."""
    screen = plan.screens[screen_index]
    times = (round(index / frame_rate, 6) for index in range(frame_count))
    return [screen.spans[screen.find_span_index(time)] for time in times]


def get_pages_by_frame(plan, frame_count, screen_index=0, frame_rate=FRAME_RATE):
    """Return the page number, "fade" or None for each of the first `frame_count` frames."""
    spans = get_spans_by_frame(plan, frame_count, screen_index, frame_rate)
    return [
        "fade" if span.state == "fade" else span.visible_slide and span.visible_slide.page for span in spans
    ]


def measure_corner_error(plan, true_placement, screen_index=0):
    """Return the largest distance in pixels of any span's corner from that of `true_placement`."""
    corners = np.array([span.position.corners for span in plan.screens[screen_index].spans if span.position])
    return np.linalg.norm(corners - true_placement.corners, axis=-1).max()


def compute_pixel_distance(first, second):
    """Return the (h, w) mean absolute difference over the channels of two uint8 images."""
    return np.abs(first.astype(int) - second).mean(-1)


def build_true_plan(labeled_recording):
    """Return the plan with the true pages and corners of a fixed camera's `LabeledRecording`."""
    video_path = labeled_recording.video_path
    deck_path = labeled_recording.deck_path
    position = Position.from_placement(labeled_recording.truths[0].placement)
    spans = []
    end_index = 0
    for page_number, frames in groupby(truth.page_number for truth in labeled_recording.truths):
        start_index = end_index
        end_index += len(list(frames))
        spans.append(
            Span(start_index / FRAME_RATE, end_index / FRAME_RATE, "slide", Slide(1, page_number), position)
        )
    return Plan(
        VideoFile(video_path, compute_fingerprint(video_path), FRAME_SIZE, spans[-1].end),
        (DeckFile(deck_path, compute_fingerprint(deck_path), spans[-1].slide.page),),
        (Screen(tuple(spans)),),
        (),
    )


def write_ideal_composite(path, truths):
    """Encode the composite from the true masks, which passes every accuracy test."""
    write_rgb_video(path, (truth.composite_ideal() for truth in truths), FRAME_SIZE, FRAME_RATE)


def open_random_access_renderer(plan):
    """Return a reader of the frames and slide layers of `plan` at any time."""
    video = VideoReader(plan.video.path)
    decks = DeckCollection([deck.path for deck in plan.decks])
    return LayeredFrameReader(video, PlateSource(video, decks, ShotTable.from_plan(plan)), plan.screens)
