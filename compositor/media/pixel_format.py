"""The bit depth and chroma subsampling of planar Y'CbCr frames."""

from dataclasses import dataclass

import av
import numpy as np

BIT_DEPTHS = (8, 10, 12)
CHROMA_420 = (2, 2)
CHROMA_422 = (2, 1)
CHROMA_444 = (1, 1)
NAME_BY_SUBSAMPLING = {CHROMA_420: "yuv420p", CHROMA_422: "yuv422p", CHROMA_444: "yuv444p"}


@dataclass(frozen=True)
class PixelFormat:
    bit_depth: int  # One of `BIT_DEPTHS`.
    subsampling: tuple[int, int]  # Luma pixels per chroma sample, horizontally and vertically.

    @classmethod
    def from_video_format(cls, video_format: av.VideoFormat) -> PixelFormat:
        """Return the smallest format that holds the samples of `video_format`, up to 12 bits."""
        source_bits = max(component.bits for component in video_format.components)
        bit_depth = next((depth for depth in BIT_DEPTHS if depth >= source_bits), BIT_DEPTHS[-1])
        is_gray = len(video_format.components) < 3 and not video_format.has_palette
        if is_gray:
            return cls(bit_depth, CHROMA_420)
        if video_format.chroma_width(2) == 2:
            return cls(bit_depth, CHROMA_444)
        return cls(bit_depth, CHROMA_422 if video_format.chroma_height(2) == 2 else CHROMA_420)

    @property
    def name(self) -> str:
        """The format's name in FFmpeg."""
        return NAME_BY_SUBSAMPLING[self.subsampling] + (f"{self.bit_depth}le" if self.bit_depth > 8 else "")

    @property
    def dtype(self) -> type:
        return np.uint8 if self.bit_depth == 8 else np.uint16

    @property
    def code_scale(self) -> int:
        """The factor from 8-bit code values to this format's."""
        return 1 << (self.bit_depth - 8)

    @property
    def max_code(self) -> int:
        return (1 << self.bit_depth) - 1


WORKING_FORMAT = PixelFormat(8, CHROMA_420)
"""The format in which frames are analyzed, denoised and composited."""
