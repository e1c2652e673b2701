"""Tone mapping from HDR (PQ or HLG) to SDR, through a 3D lookup table.

The projection screen is the highlight of a talk, so highlights are compressed and never clipped, while
midtones keep their luminance. FFmpeg's scaler does only one of these, and takes seconds to initialize.
"""

from functools import lru_cache

import av
import numpy as np

from compositor.imaging.color import ColorSpace
from compositor.imaging.gamut import DISPLAY_GAMMA
from compositor.media.color_tags import TRANSFER_HLG
from compositor.media.frame import get_plane_views
from compositor.media.pixel_format import PixelFormat
from compositor.numeric.arrays import Array, FloatImage, Plane
from compositor.numeric.jit import compile_kernel

DIFFUSE_WHITE_NITS = 203.0  # ITU-R BT.2408.
PEAK_NITS = 1000.0  # HLG's reference display.
KNEE_FRACTION = 0.6  # Of diffuse white. The tone curve is the identity below it.

# The transfer functions of ITU-R BT.2100.
HLG_A = 0.178833
HLG_B = 0.284669
HLG_C = 0.55991
HLG_OOTF_EXPONENT = 0.2  # The system gamma at PEAK_NITS, minus 1.
PQ_M1 = 0.1593017578125
PQ_M2 = 78.84375
PQ_C1 = 0.8359375
PQ_C2 = 18.8515625
PQ_C3 = 18.6875
PQ_MAX_NITS = 10_000

BT2020_COLOR_SPACE = ColorSpace(0.2627, 0.0593)
BT2020_LUMINANCE_WEIGHTS = np.array([0.2627, 0.678, 0.0593])
BT2020_TO_BT709_PRIMARIES = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
)

HDR_BIT_DEPTH = 10
MAX_CODE_VALUE = 1023  # Also a bit mask that keeps the unchecked table indices in bounds.
# The spacing of the lookup table's entries, in 10-bit code values.
LUMA_STEP = 8
CHROMA_STEP = 16


def tone_map_frame(
    hdr_frame: av.VideoFrame, transfer: int, is_wide_gamut: bool, sdr_format: PixelFormat
) -> av.VideoFrame:
    """Convert limited-range 10-bit Y'CbCr with the BT.2020 matrix to limited-range BT.709 in `sdr_format`.

    `hdr_frame` has the subsampling of `sdr_format`. `transfer` is `TRANSFER_PQ` or `TRANSFER_HLG`.
    `is_wide_gamut` means BT.2020 and not BT.709 primaries.
    """
    sdr_frame = av.VideoFrame(hdr_frame.width, hdr_frame.height, sdr_format.name)
    x_offsets, y_offsets = (tuple(range(factor)) for factor in sdr_format.subsampling)
    _apply_lookup_table(
        *get_plane_views(hdr_frame, np.uint16),
        *get_plane_views(sdr_frame, sdr_format.dtype),
        _build_lookup_table(transfer, is_wide_gamut, sdr_format.code_scale),
        x_offsets,
        y_offsets,
    )
    return sdr_frame


@lru_cache(2)  # A job reads frames in the working format, and in the output's.
def _build_lookup_table(transfer: int, is_wide_gamut: bool, code_scale: int) -> FloatImage:
    """Return a float32 (Cb, Cr, Y', 3) table of the SDR Y'CbCr for each sampled HDR Y'CbCr.

    Its values are 8-bit code values times `code_scale`.
    """
    # ColorSpace takes 8-bit code values, which are a quarter of the 10-bit ones.
    axes = (np.arange(0, MAX_CODE_VALUE + 2, step) / 4 for step in (CHROMA_STEP, CHROMA_STEP, LUMA_STEP))
    cb, cr, luma = np.meshgrid(*axes, indexing="ij", sparse=True)
    hdr_rgb = np.stack(
        [row[0] * luma + row[1] * cb + row[2] * cr + row[3] for row in BT2020_COLOR_SPACE.yuv_to_rgb / 255],
        -1,
    )
    linear_rgb = _decode_to_nits(hdr_rgb.astype(np.float32).clip(0, 1), transfer) / DIFFUSE_WHITE_NITS
    if is_wide_gamut:
        linear_rgb = linear_rgb @ BT2020_TO_BT709_PRIMARIES.T
    linear_rgb = np.maximum(linear_rgb, 1e-9)
    # The brightest channel determines one gain for all three, which preserves the hue.
    max_channel = linear_rgb.max(-1, keepdims=True)
    sdr_rgb = 255 * (linear_rgb * _compress_highlights(max_channel) / max_channel) ** (1 / DISPLAY_GAMMA)
    rgb_to_yuv = code_scale * ColorSpace().rgb_to_yuv
    return (sdr_rgb @ rgb_to_yuv[:, :3].T + rgb_to_yuv[:, 3]).astype(np.float32)


def _compress_highlights(light: FloatImage) -> FloatImage:
    """Apply the extended Reinhard curve above the knee, which maps `PEAK_NITS` to 1.

    `light` is linear, with diffuse white at 1.
    """
    headroom = 1 - KNEE_FRACTION
    excess = np.maximum(light - KNEE_FRACTION, 0) / headroom
    peak_excess = (PEAK_NITS / DIFFUSE_WHITE_NITS - KNEE_FRACTION) / headroom
    compressed_excess = np.minimum(1, excess * (1 + excess / peak_excess**2) / (1 + excess))
    return np.minimum(light, KNEE_FRACTION) + headroom * compressed_excess


def _decode_to_nits(signal: FloatImage, transfer: int) -> FloatImage:
    """Convert `signal` to linear display light in cd/m², with the EOTF of ITU-R BT.2100.

    `signal` is (..., 3) R'G'B' from 0 to 1, encoded with `transfer`: `TRANSFER_PQ` or `TRANSFER_HLG`.
    """
    if transfer == TRANSFER_HLG:
        scene_light = np.where(signal < 0.5, signal**2 / 3, (np.exp((signal - HLG_C) / HLG_A) + HLG_B) / 12)
        scene_luminance = (scene_light @ BT2020_LUMINANCE_WEIGHTS)[..., None]
        return PEAK_NITS * scene_light * scene_luminance**HLG_OOTF_EXPONENT
    root = signal ** (1 / PQ_M2)
    return PQ_MAX_NITS * (np.maximum(root - PQ_C1, 0) / (PQ_C2 - PQ_C3 * root)) ** (1 / PQ_M1)


@compile_kernel
def _apply_lookup_table(
    hdr_luma: Array,
    hdr_cb: Array,
    hdr_cr: Array,
    sdr_luma: Plane,
    sdr_cb: Plane,
    sdr_cr: Plane,
    table: FloatImage,
    x_offsets: tuple[int, ...],
    y_offsets: tuple[int, ...],
) -> None:
    """Write the SDR planes by trilinear interpolation in `table` at the uint16 HDR planes' values.

    The HDR planes hold 10-bit code values. `table` is a result of `_build_lookup_table`. SDR chroma is looked
    up at the mean luma of its pixels, which are at `x_offsets` and `y_offsets`. The length of a tuple is a
    compile-time constant, so the loops over them are unrolled.
    """

    def interpolate_chroma(cb: int, cr: int, luma_index: int, channel: int) -> np.float32:
        # Unsigned indices are faster, because Numba need not handle negative ones.
        cb_low = np.uint64(cb // CHROMA_STEP)
        cr_low = np.uint64(cr // CHROMA_STEP)
        cb_high = cb_low + np.uint64(1)
        cr_high = cr_low + np.uint64(1)
        level = np.uint64(luma_index)
        at_cb_low = _interpolate(
            table[cb_low, cr_low, level, channel], table[cb_low, cr_high, level, channel], cr, CHROMA_STEP
        )
        at_cb_high = _interpolate(
            table[cb_high, cr_low, level, channel], table[cb_high, cr_high, level, channel], cr, CHROMA_STEP
        )
        return _interpolate(at_cb_low, at_cb_high, cb, CHROMA_STEP)

    def look_up_channel(cb: int, cr: int, luma: int, channel: int) -> int:
        luma_index = luma // LUMA_STEP
        low = interpolate_chroma(cb, cr, luma_index, channel)
        high = interpolate_chroma(cb, cr, luma_index + 1, channel)
        return int(_interpolate(low, high, luma, LUMA_STEP) + 0.5)

    for chroma_y in range(hdr_cb.shape[0]):
        for chroma_x in range(hdr_cb.shape[1]):
            cb = hdr_cb[chroma_y, chroma_x] & MAX_CODE_VALUE
            cr = hdr_cr[chroma_y, chroma_x] & MAX_CODE_VALUE
            luma_sum = 0
            for y_offset in range(len(y_offsets)):
                for x_offset in range(len(x_offsets)):
                    y = len(y_offsets) * chroma_y + y_offset
                    x = len(x_offsets) * chroma_x + x_offset
                    luma = hdr_luma[y, x] & MAX_CODE_VALUE
                    sdr_luma[y, x] = look_up_channel(cb, cr, luma, 0)
                    luma_sum += luma
            mean_luma = luma_sum // (len(x_offsets) * len(y_offsets))
            sdr_cb[chroma_y, chroma_x] = look_up_channel(cb, cr, mean_luma, 1)
            sdr_cr[chroma_y, chroma_x] = look_up_channel(cb, cr, mean_luma, 2)


@compile_kernel
def _interpolate(low: np.float32, high: np.float32, code_value: int, step: int) -> np.float32:
    """Interpolate linearly at `code_value` between the two table entries around it, `step` apart."""
    return low + np.float32(code_value % step) * np.float32(1 / step) * (high - low)
