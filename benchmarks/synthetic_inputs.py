"""Generated lectures and transcripts of any size, for the speed benchmark."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np

from compositor.deck.collection import DeckCollection
from compositor.deck.generator import SlideContent, write_deck
from compositor.demo.lecturer import Lecturer
from compositor.demo.room_simulator import RoomSimulator
from compositor.imaging.geometry import Placement, Size
from compositor.media.encode.rgb_writer import write_rgb_video
from compositor.numeric.arrays import ByteImage

# Corners as fractions of the frame, by the number of screens.
SCREEN_CORNERS = {
    1: [[[0.24, 0.08], [0.82, 0.11], [0.81, 0.72], [0.245, 0.75]]],
    2: [
        [[0.04, 0.14], [0.46, 0.16], [0.46, 0.6], [0.045, 0.62]],
        [[0.54, 0.16], [0.96, 0.14], [0.955, 0.62], [0.54, 0.6]],
    ],
}
PROJECTOR_RESOLUTION = (1920, 1200)
POSE_COUNT = 25  # Simulation is slow, so the lecturer cycles forward and backward through these.
NOISE_PADDING_ROWS = 500  # Each frame crops one padded noise field at a random row.

CUE_SECONDS = 6
PAGE_WORDS_PER_CUE = 2
OTHER_WORDS_PER_CUE = 13
VOCABULARY_SIZE = 5000
ZIPF_EXPONENT = 1.2


@dataclass(frozen=True)
class SyntheticLecture:
    """The parameters of a 16:9 recording that steps through a deck of random words."""

    duration_seconds: int  # Of one repetition.
    page_count: int
    height_px: int
    frame_rate: int = 25
    screen_count: int = 1
    seconds_per_page: int = 15
    noise_sigma: float = 0.0  # Of the added sensor noise, in code values.
    repetition_count: int = 1  # Repeating the encoded video is faster than simulating more of it.

    @property
    def expected_pages(self) -> list[int]:
        """The page numbers in the order shown."""
        return self._list_pages_of_repetition() * self.repetition_count

    def write_files(self, directory: Path) -> None:
        """Write talk.mp4 and talk.pdf into `directory`."""
        deck_path = directory / "talk.pdf"
        repetition_path = directory / "once.mp4"
        write_deck(deck_path, _generate_random_pages(np.random.default_rng(0), self.page_count))
        frame_size = (self.height_px * 16 // 9 // 2 * 2, self.height_px)
        images = self._simulate_frames(DeckCollection([deck_path]), frame_size)
        write_rgb_video(repetition_path, images, frame_size, self.frame_rate)
        if self.repetition_count == 1:
            shutil.move(repetition_path, directory / "talk.mp4")
        else:
            self._repeat_video(repetition_path, directory / "talk.mp4")

    def _list_pages_of_repetition(self) -> list[int]:
        """Return the page numbers, from 1, that one repetition shows. The deck restarts after its end."""
        span_count = self.duration_seconds // self.seconds_per_page
        return [index % self.page_count + 1 for index in range(span_count)]

    def _simulate_frames(self, decks: DeckCollection, frame_size: Size) -> Iterator[ByteImage]:
        """Yield the RGB frames of one repetition."""
        width, height = frame_size
        screen_corners = np.array(SCREEN_CORNERS[self.screen_count]) * frame_size
        room = RoomSimulator([Placement(corners, frame_size) for corners in screen_corners])
        random = np.random.default_rng(1)
        noise = random.normal(0, self.noise_sigma, (height + NOISE_PADDING_ROWS, width, 1))
        offset_noise = (128 + noise).astype(np.uint8).repeat(3, 2)
        poses = [Lecturer(0.6 + 0.004 * index, arm=index / 30) for index in range(POSE_COUNT)]
        for page_number in self._list_pages_of_repetition():
            page = decks.rasterize(page_number - 1, PROJECTOR_RESOLUTION)
            projector_light = room.project_pages([page] * self.screen_count)
            images = [room.capture_frame(projector_light, pose).image for pose in poses]
            cycle = images + images[-2:0:-1]
            for frame_index in range(self.seconds_per_page * self.frame_rate):
                image = cycle[frame_index % len(cycle)]
                frame_noise = offset_noise[random.integers(NOISE_PADDING_ROWS) :][:height]
                yield cv2.addWeighted(image, 1, frame_noise, 1, -128) if self.noise_sigma else image

    def _repeat_video(self, input_path: Path, output_path: Path) -> None:
        """Concatenate `repetition_count` copies of the video at `input_path`, without encoding."""
        with av.open(output_path, "w") as writer:
            with av.open(input_path) as reader:
                stream = writer.add_stream_from_template(reader.streams.video[0])
            for repetition_index in range(self.repetition_count):
                with av.open(input_path) as reader:
                    for packet in filter(lambda packet: packet.size, reader.demux(video=0)):
                        offset_ticks = round(repetition_index * self.duration_seconds / packet.time_base)
                        packet.pts += offset_ticks
                        packet.dts += offset_ticks
                        packet.stream = stream
                        writer.mux(packet)


@dataclass(frozen=True)
class SyntheticTranscript:
    """The parameters of a transcript at 150 words a minute: Zipf-distributed, and a few from the page."""

    duration_minutes: int
    page_count: int

    def write_files(self, directory: Path) -> None:
        """Write talk.pdf and talk.srt into `directory`."""
        random = np.random.default_rng(0)
        contents = _generate_random_pages(random, self.page_count)
        vocabulary = _generate_random_text(random, VOCABULARY_SIZE).split()
        write_deck(directory / "talk.pdf", contents)
        cue_count = self.duration_minutes * 60 // CUE_SECONDS
        blocks = []
        for index in range(cue_count):
            content = contents[index * self.page_count // cue_count]
            page_words = " ".join([content.heading, *content.bullets]).split()
            words = list(random.choice(page_words, PAGE_WORDS_PER_CUE))
            ranks = random.zipf(ZIPF_EXPONENT, OTHER_WORDS_PER_CUE)
            words += [vocabulary[rank % VOCABULARY_SIZE] for rank in ranks]
            start = _format_srt_time(CUE_SECONDS * index)
            end = _format_srt_time(CUE_SECONDS * (index + 1))
            blocks.append(f"{index + 1}\n{start} --> {end}\n{' '.join(random.permutation(words))}.\n")
        (directory / "talk.srt").write_text("\n".join(blocks))


def _format_srt_time(seconds: int) -> str:
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02},000"


def _generate_random_pages(random: np.random.Generator, page_count: int) -> list[SlideContent]:
    """Return pages that each have a heading of three random words and four bullets of five."""
    return [
        SlideContent(
            _generate_random_text(random, 3), tuple(_generate_random_text(random, 5) for _ in range(4))
        )
        for _ in range(page_count)
    ]


def _generate_random_text(random: np.random.Generator, word_count: int) -> str:
    """Return `word_count` strings of 3 to 8 random letters, separated by spaces."""
    return " ".join(
        "".join(random.choice(list("aeioulnrstkmd"), random.integers(3, 9))) for _ in range(word_count)
    )
