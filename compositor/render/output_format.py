"""The output's frame size and pixel format, which follow from the source video and the options."""

from dataclasses import dataclass
from fractions import Fraction

from compositor.imaging.geometry import Size
from compositor.media.decode.video_reader import VideoReader
from compositor.media.pixel_format import WORKING_FORMAT, PixelFormat
from compositor.options import Options

LAYOUT_ASPECT_RATIO = Fraction(16, 9)  # Of every layout except "room", which keeps the source's.
MIN_WIDTH_PIXELS = 16
# The encoders for editing and archiving. The others write 8-bit 4:2:0, which every player decodes.
NATIVE_FORMAT_ENCODERS = ("prores", "libx265")


@dataclass(frozen=True)
class OutputFormat:
    """The video that `options` make from `source`. It keeps the source's time base and color space."""

    source: VideoReader
    options: Options

    @property
    def size(self) -> Size:
        """The output's width and height in pixels. Both are even, as 4:2:0 chroma requires."""
        source_width, source_height = self.source.size
        requested_height = self.options.height
        if self.options.layout != "room":
            height = requested_height or min(source_width, source_height)
            return _round_to_even(height * LAYOUT_ASPECT_RATIO), _round_to_even(height)
        if not requested_height:
            return source_width, source_height
        width = _round_to_even(source_width * requested_height / source_height)
        return max(MIN_WIDTH_PIXELS, width), _round_to_even(requested_height)

    @property
    def pixel_format(self) -> PixelFormat:
        """The format in which frames are decoded, and passed to the encoder."""
        is_native = self.options.encoder in NATIVE_FORMAT_ENCODERS
        return self.source.normalizer.native_format if is_native else WORKING_FORMAT

    @property
    def pixel_aspect_ratio(self) -> Fraction:
        """The width of an output pixel over its height. Layouts have square pixels."""
        return self.source.normalizer.pixel_aspect_ratio if self.options.layout == "room" else Fraction(1)


def _round_to_even(value: float | Fraction) -> int:
    return 2 * round(value / 2)
