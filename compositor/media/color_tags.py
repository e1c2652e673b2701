"""A video's color tags, as codes of ITU-T H.273, and the values that players assume for missing ones."""

from dataclasses import dataclass, replace

import av

from compositor.imaging.gamut import (
    BT2020_PRIMARIES,
    FILM_PRIMARIES,
    NTSC_1953_PRIMARIES,
    P3_PRIMARIES,
    Gamut,
)

# Each of these standards has the same code for its matrix and its primaries.
BT709 = 1  # Also its transfer function.
BT470BG = 5  # BT.601 with 625 lines.
BT601 = 6  # With 525 lines. Also the transfer function of both variants.
BT2020 = 9
TRANSFER_SRGB = 13
TRANSFER_PQ = 16
TRANSFER_HLG = 18
HDR_TRANSFERS = (TRANSFER_PQ, TRANSFER_HLG)
TRANSFERS_WITH_BT709_CURVE = (BT709, BT601, 14, 15)  # The last two are those of BT.2020.
UNSPECIFIED_CODES = (0, 2, 3)  # Of primaries and transfer functions.
COLOR_RANGE_LIMITED = 1
COLOR_RANGE_FULL = 2

RED_BLUE_WEIGHTS_BY_MATRIX = {
    BT709: (0.2126, 0.0722),
    BT470BG: (0.299, 0.114),
    BT601: (0.299, 0.114),
    BT2020: (0.2627, 0.0593),
}
# The remaining standards are so close to BT.709 that video equipment does not convert between them.
WIDE_PRIMARIES_BY_CODE = {
    4: NTSC_1953_PRIMARIES,
    8: FILM_PRIMARIES,
    BT2020: BT2020_PRIMARIES,
    11: P3_PRIMARIES,
    12: P3_PRIMARIES,
}
# Players assume BT.601 for untagged video up to this size, and BT.709 above it.
MAX_SD_LONG_SIDE_PIXELS = 1279
MAX_SD_SHORT_SIDE_PIXELS = 576
PAL_LINE_COUNTS = (288, 576)


@dataclass(frozen=True)
class ColorTags:
    """The tags of a Y'CbCr video. `color_range` is FFmpeg's code, and the others are those of H.273."""

    matrix: int
    primaries: int
    transfer: int
    color_range: int

    @classmethod
    def from_frame(cls, av_frame: av.VideoFrame) -> ColorTags:
        """Return the tags for `av_frame` as Y'CbCr. A missing one follows from the others and the size."""
        short_side, long_side = sorted((av_frame.width, av_frame.height))
        is_sd = long_side <= MAX_SD_LONG_SIDE_PIXELS and short_side <= MAX_SD_SHORT_SIDE_PIXELS
        is_rgb = av_frame.format.is_rgb
        is_hdr = av_frame.color_trc in HDR_TRANSFERS
        matrix = int(av_frame.colorspace)
        if matrix not in RED_BLUE_WEIGHTS_BY_MATRIX:
            sdr_matrix = BT601 if is_sd else BT709
            matrix = BT2020 if is_hdr else sdr_matrix
        primaries = int(av_frame.color_primaries)
        if primaries in UNSPECIFIED_CODES:
            if is_hdr:
                primaries = BT2020
            elif matrix in (BT709, BT2020):
                primaries = matrix
            elif is_sd and not is_rgb:
                primaries = BT470BG if short_side in PAL_LINE_COUNTS else BT601
            else:
                primaries = BT709
        transfer = int(av_frame.color_trc)
        if transfer in UNSPECIFIED_CODES:
            transfer = BT601 if primaries in (BT470BG, BT601) else BT709
        is_full_range = av_frame.color_range == COLOR_RANGE_FULL and not is_rgb
        return cls(matrix, primaries, transfer, COLOR_RANGE_FULL if is_full_range else COLOR_RANGE_LIMITED)

    @property
    def wide_gamut(self) -> Gamut | None:
        """The gamut of `primaries`, or None if it is so close to sRGB that pages need no conversion."""
        primaries = WIDE_PRIMARIES_BY_CODE.get(self.primaries)
        return Gamut(primaries, has_srgb_transfer=self.transfer == TRANSFER_SRGB) if primaries else None

    def to_prores(self) -> ColorTags:
        """Return the tags for ProRes, which is always limited range and lacks some equivalent codes."""
        return replace(
            self,
            matrix=BT601 if self.matrix == BT470BG else self.matrix,
            transfer=BT709 if self.transfer in TRANSFERS_WITH_BT709_CURVE else self.transfer,
            color_range=COLOR_RANGE_LIMITED,
        )

    def apply_to(self, target: av.VideoCodecContext | av.VideoFrame) -> None:
        """Set the tags on `target`. Its pixels are not converted."""
        target.colorspace = self.matrix
        target.color_primaries = self.primaries
        target.color_trc = self.transfer
        target.color_range = self.color_range


SDR_BT709_TAGS = ColorTags(BT709, BT709, BT709, COLOR_RANGE_LIMITED)
