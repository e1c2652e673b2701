"""The clean plate: what a screen looked like for a while with nothing in front of it, and its storage."""

import io
from bisect import bisect_right
from dataclasses import astuple, dataclass

import cv2
import msgspec
import numpy as np

from compositor.matting.photometry import ScreenModel
from compositor.numeric.arrays import ByteImage, Mask
from compositor.plan.model import Element

JPEG_SETTINGS = (
    cv2.IMWRITE_JPEG_QUALITY,
    96,
    cv2.IMWRITE_JPEG_SAMPLING_FACTOR,
    cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444,
)


@dataclass(frozen=True, eq=False)
class Plate:
    """A clean plate in page space. The masks are at the grid size."""

    image: ByteImage  # RGB at the plate size.
    measured: Mask  # Where `image` is valid. Elsewhere `model` predicts the screen.
    additions: Mask  # Content that the page lacks.
    fixtures: Mask  # Static occluders.
    model: ScreenModel

    def extend_measured(self) -> Mask:
        """Return `measured` with its outer two cells, where the light falls off, replicated from inside."""
        return np.pad(self.measured[2:-2, 2:-2], 2, "edge")


class StoredPlate(msgspec.Struct, frozen=True):
    """A compressed plate, which is valid from `start` seconds until the next one's start."""

    start: float
    image: bytes
    arrays: bytes

    def decode(self) -> Plate:
        """Decompress the plate."""
        image = cv2.imdecode(np.frombuffer(self.image, np.uint8), cv2.IMREAD_COLOR_RGB)
        measured, additions, fixtures, *model = np.load(io.BytesIO(self.arrays)).values()
        return Plate(np.asarray(image), measured, additions, fixtures, ScreenModel(*model))


def encode_plate(start: float, plate: Plate) -> StoredPlate:
    """Compress `plate`, which is valid from `start` seconds: its image as JPEG, and the rest losslessly."""
    arrays = io.BytesIO()
    np.savez_compressed(arrays, plate.measured, plate.additions, plate.fixtures, *astuple(plate.model))
    image = cv2.imencode(".jpg", cv2.cvtColor(plate.image, cv2.COLOR_RGB2BGR), JPEG_SETTINGS)[1]
    return StoredPlate(start, image.tobytes(), arrays.getvalue())


class Measurement(msgspec.Struct, frozen=True):
    """What one span showed. It has no plates if no sample showed its page."""

    plates: tuple[StoredPlate, ...] = ()
    elements: tuple[Element, ...] = ()

    def find_plate(self, time: float) -> StoredPlate:
        """Return the plate that is valid at `time` seconds, or the first one for an earlier time."""
        return self.plates[max(0, bisect_right(self.plates, time, key=lambda plate: plate.start) - 1)]
