"""The sampled frames, whose images are kept on disk so that memory does not grow with the recording."""

import os
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass
from typing import IO, NamedTuple

import cv2
import numpy as np

from compositor.analysis.features.luma_pyramid import LumaPyramid
from compositor.imaging.geometry import Placement, Size
from compositor.media.frame import Frame
from compositor.numeric.arrays import Mask


@dataclass(frozen=True)
class FrameSample:
    """A range of frames that one image represents. Both ends are included."""

    first_frame: int
    last_frame: int
    cut_mask: Mask | None  # The cells that changed abruptly at `first_frame`, or None if none did.
    shot_index: int = 0
    follows_gap: bool = False  # Whether the keyframe scan skipped the frames before it.

    def count_cut_cells(self, placement: Placement) -> int:
        """Return the number of cells inside `placement` that changed abruptly at the first frame."""
        if self.cut_mask is None:
            return 0
        centers = (np.argwhere(self.cut_mask)[:, ::-1] + 0.5) / self.cut_mask.shape[::-1]
        page_points = placement.map_frame_to_page(centers * placement.frame_size)
        return int((np.abs(page_points - 0.5) < 0.5).all(1).sum())


class ImageLocation(NamedTuple):
    """The position of one image in the file of a `SampleStore`."""

    offset_bytes: int
    size_bytes: int


def encode_sample_image(frame: Frame, jpeg_quality: int) -> bytes:
    """Return the luma of `frame` as a JPEG file, scaled down as in `LumaPyramid.from_frame`."""
    luma = LumaPyramid.from_frame(frame).luma
    return cv2.imencode(".jpg", luma, [cv2.IMWRITE_JPEG_QUALITY, jpeg_quality])[1].tobytes()


class SampleStore:
    """An append-only file of sample images. It is not thread-safe."""

    def __init__(self, file: IO[bytes], frame_size: Size) -> None:
        self._file = file
        self._frame_size = frame_size

    def add_image(self, jpeg: bytes) -> ImageLocation:
        """Append a result of `encode_sample_image`."""
        return ImageLocation(self._file.seek(0, os.SEEK_END), self._file.write(jpeg))

    def load_image(self, location: ImageLocation) -> LumaPyramid:
        self._file.seek(location.offset_bytes)
        jpeg = np.frombuffer(self._file.read(location.size_bytes), np.uint8)
        return LumaPyramid(np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE)), self._frame_size)


@dataclass(frozen=True)
class SampleTable:
    """An immutable list of samples with their images. A sample ID is an index into `samples`.

    Gap resampling returns a table in which every ID stays valid, so IDs are not always in time order.
    """

    samples: tuple[FrameSample, ...]
    image_locations: tuple[ImageLocation, ...]
    store: SampleStore

    def load_image(self, sample_id: int) -> LumaPyramid:
        return self.store.load_image(self.image_locations[sample_id])

    def clip_to_shots(self, frames_by_shot: Mapping[int, range]) -> SampleTable:
        """Return a table with new IDs, whose samples are clipped to shots and have `shot_index` set.

        `frames_by_shot` maps a shot index to its frame indices. A sample outside all of them is dropped, and
        one that spans several is split. The samples and the shots must be in time order.
        """
        samples = []
        locations: list[ImageLocation] = []
        for shot_index, frames in frames_by_shot.items():
            first_id = bisect_left(self.samples, frames.start, key=lambda sample: sample.last_frame)
            stop_id = bisect_left(self.samples, frames.stop, key=lambda sample: sample.first_frame)
            for sample in self.samples[first_id:stop_id]:
                starts_in_shot = sample.first_frame >= frames.start
                samples.append(
                    FrameSample(
                        first_frame=max(sample.first_frame, frames.start),
                        last_frame=min(sample.last_frame, frames[-1]),
                        cut_mask=sample.cut_mask if starts_in_shot else None,
                        shot_index=shot_index,
                        follows_gap=sample.follows_gap and starts_in_shot,
                    )
                )
            locations += self.image_locations[first_id:stop_id]
        return SampleTable(tuple(samples), tuple(locations), self.store)
